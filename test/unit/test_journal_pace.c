/* How often the journal is drained and written in a run of a day, on a clock of the test's own. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "trace/journal.h"

#define HOUR_NS (3600 * NS_PER_S)

static uint64_t age;
static struct journal *journal;
static struct channel channel;
static int journal_fd;

int clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = clock_timespec(HOUR_NS + age);
    return 0;
}

static int begin_run(void **state)
{
    char folder[] = "/tmp/metrihost-test-XXXXXX";
    int folder_fd = open(mkdtemp(folder), O_DIRECTORY);
    age = 0;
    assert_int_equal(journal_create(folder_fd, &journal), 0);
    journal_open_channel(journal, &channel, CHANNEL_MIN_CAPACITY);
    journal_fd = openat(folder_fd, JOURNAL_NAME, O_RDONLY);
    return unlinkat(folder_fd, JOURNAL_NAME, 0) || close(folder_fd) || rmdir(folder);
}

static int end_run(void **state)
{
    journal_free(journal);
    return close(journal_fd);
}

static off_t journal_size(void)
{
    return lseek(journal_fd, 0, SEEK_END);
}

/* Waits for the next routine drain, with that many new records. Returns whether it wrote. */
static bool collect(unsigned records)
{
    off_t before = journal_size();
    age += journal_drain_period(journal);
    for (unsigned i = 0; i < records; i++)
        channel_fact(&channel, "key", "value");
    journal_collect(journal);
    return journal_size() > before;
}

static void grow_old(void)
{
    age = HOUR_NS;
    assert_true(collect(1));
    assert_false(collect(1));
}

static void a_kill_costs_a_hundredth_of_the_run_and_ten_seconds_at_most(void **state)
{
    unsigned writes = 0;
    for (uint64_t written_at = 0; age < 24 * HOUR_NS;) {
        bool wrote = collect(1);
        assert_in_range(age - written_at, 0, MAX(NS_PER_S / 4, MIN(age / 100, 10 * NS_PER_S)));
        if (wrote)
            written_at = age;
        writes += wrote;
    }
    assert_in_range(writes, 8640, 9200);
}

static void a_young_rank_writes_once_a_second(void **state)
{
    journal_set_of_job(journal);
    assert_int_equal(journal_drain_period(journal), JOURNAL_LONGEST_DRAIN_PERIOD_NS);
    journal_keep_early_drains(journal);
    assert_int_equal(journal_drain_period(journal), JOURNAL_DRAIN_PERIOD_NS);
    unsigned writes = 0;
    for (; age < 100 * NS_PER_S; writes++)
        assert_true(collect(1));
    assert_in_range(writes, 100, 103);
}

static void a_drain_writes_what_waits(void **state)
{
    grow_old();
    off_t before = journal_size();
    assert_int_equal(journal_drain(journal), 0);
    assert_true(journal_size() > before);
}

static void nothing_waits_once_a_kill_is_expected(void **state)
{
    grow_old();
    journal_expect_kill(journal);
    for (int i = 0; i < 20; i++)
        assert_true(collect(1));
}

static void a_busy_ring_is_drained_as_often_as_in_a_young_run(void **state)
{
    grow_old();
    assert_int_equal(journal_drain_period(journal), JOURNAL_LONGEST_DRAIN_PERIOD_NS);
    for (int i = 0; i < 500; i++) {
        collect(500);
        assert_int_equal(journal_drain_period(journal), JOURNAL_DRAIN_PERIOD_NS);
    }
    for (int i = 0; i < 500; i++)
        collect(1);
    assert_int_equal(journal_drain_period(journal), JOURNAL_LONGEST_DRAIN_PERIOD_NS);
}

#define IN_A_RUN(test) cmocka_unit_test_setup_teardown(test, begin_run, end_run)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_RUN(a_kill_costs_a_hundredth_of_the_run_and_ten_seconds_at_most),
        IN_A_RUN(a_young_rank_writes_once_a_second),
        IN_A_RUN(a_drain_writes_what_waits),
        IN_A_RUN(nothing_waits_once_a_kill_is_expected),
        IN_A_RUN(a_busy_ring_is_drained_as_often_as_in_a_young_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
