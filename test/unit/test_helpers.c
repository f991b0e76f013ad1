/* The SDK's options, buffer and polling thread. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "base/memory.h"

#define VARIABLE "SCOREP_METRIC_MY_METER_RATE"

static int duration_of(const char *text, uint64_t *ns)
{
    setenv(VARIABLE, text, 1);
    return metrihost_option_duration("my_Meter", "rate", ns);
}

static void durations(void **state)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } good[] = {{"", 7},           {"1ns", 1},           {"100us", 100000},
                {".5 ms", 500000}, {"2.5s", 2500000000}, {"1h", 3600000000000}};
    static const char *const bad[] = {"5",      "0s", "-1s", "1,5s",
                                      "1.2.3s", "s",  "1sx", "9999999999h"};
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        uint64_t ns = 7;
        assert_int_equal(duration_of(good[i].text, &ns), 0);
        assert_int_equal(ns, good[i].ns);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        uint64_t ns = 7;
        assert_int_equal(duration_of(bad[i], &ns), -1);
        assert_int_equal(ns, 7);
        assert_non_null(strstr(metrihost_explain(), VARIABLE));
    }
}

static void numbers_switches_and_texts(void **state)
{
    static const char *const bad[] = {"-1", "1k", "18446744073709551616"};
    uint64_t number = 7;
    bool is_on = false;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        setenv(VARIABLE, bad[i], 1);
        assert_int_equal(metrihost_option_u64("my_meter", "rate", &number), -1);
        assert_int_equal(metrihost_option_bool("my_meter", "rate", &is_on), -1);
    }
    assert_int_equal(number, 7);
    setenv(VARIABLE, "18446744073709551615", 1);
    assert_int_equal(metrihost_option_u64("my_meter", "rate", &number), 0);
    assert_int_equal(number, UINT64_MAX);
    setenv(VARIABLE, "Yes", 1);
    assert_int_equal(metrihost_option_bool("my_meter", "rate", &is_on), 0);
    assert_true(is_on);
    assert_string_equal(metrihost_option_text("my_meter", "rate", "usual"), "Yes");
    assert_string_equal(metrihost_option_text("my_meter", "other", "usual"), "usual");
}

static void a_buffer_keeps_time_in_order(void **state)
{
    struct metrihost_buffer buffer = {0};
    SCOREP_MetricTimeValuePair *list;
    for (uint64_t i = 0; i < 1000; i++)
        assert_int_equal(metrihost_buffer_add(&buffer, i == 500 ? 3 : i, i), 0);
    assert_int_equal(metrihost_buffer_take(&buffer, &list), 1000);
    for (uint64_t i = 0; i < 1000; i++) {
        assert_int_equal(list[i].timestamp, i == 500 ? 499 : i);
        assert_int_equal(list[i].value, i);
    }
    free(list);
    assert_int_equal(metrihost_buffer_take(&buffer, &list), 0);
    metrihost_buffer_free(&buffer);
}

static atomic_uint polls;
static atomic_bool takes_signals;

static void count_poll(void *buffer)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    takes_signals = !sigismember(&mask, SIGTERM);
    metrihost_buffer_add(buffer, 0, polls++);
}

static void no_sample_is_lost_between_two_threads(void **state)
{
    struct metrihost_buffer buffer = {0};
    struct metrihost_poller *poller = NULL;
    assert_int_equal(metrihost_poller_start(&poller, count_poll, &buffer, 0), -1);
    assert_int_equal(metrihost_poller_start(&poller, count_poll, &buffer, 100000), 0);
    uint64_t taken = 0;
    while (poller) {
        usleep(500);
        if (taken >= 50)
            metrihost_poller_stop(&poller);
        SCOREP_MetricTimeValuePair *list;
        uint64_t count = metrihost_buffer_take(&buffer, &list);
        for (uint64_t i = 0; i < count; i++)
            assert_int_equal(list[i].value, taken++);
        free(list);
    }
    assert_int_equal(taken, polls);
    assert_false(takes_signals);
}

static void a_number_may_have_blanks_around_it(void **state)
{
    static const struct {
        const char *text;
        int result;
    } cases[] = {{"42", 0},        {"  42 \r\n", 0},  {"42\n\n", 0},
                 {"4 2", -EINVAL}, {" -42", -EINVAL}, {" \n", -EINVAL}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        FILE *file = tmpfile();
        fputs(cases[i].text, file);
        fflush(file);
        uint64_t value = 0;
        assert_int_equal(metrihost_pread_u64(fileno(file), &value), cases[i].result);
        assert_int_equal(value, cases[i].result ? 0 : 42);
        fclose(file);
    }
}

static void stopping_waits_for_no_period_and_works_after_fork(void **state)
{
    struct metrihost_poller *poller = NULL;
    polls = 0;
    assert_int_equal(metrihost_poller_start(&poller, count_poll, NULL, UINT64_MAX), 0);
    pid_t child = fork();
    metrihost_poller_stop(&poller);
    if (child == 0)
        _exit(poller != NULL);
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    assert_int_equal(polls, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(numbers_switches_and_texts),
        cmocka_unit_test(a_buffer_keeps_time_in_order),
        cmocka_unit_test(no_sample_is_lost_between_two_threads),
        cmocka_unit_test(a_number_may_have_blanks_around_it),
        cmocka_unit_test(stopping_waits_for_no_period_and_works_after_fork),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
