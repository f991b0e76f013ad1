#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include <metrihost/extension.h>

#include "plugins/perf/scaling.h"

#define MS 1000000ULL

static struct encoding any_encoding;
static const struct event event = {.encodings = &any_encoding, .encoding_count = 1};

static struct event_sum take(struct scaling *scaling, struct raw_count raw, bool last)
{
    struct event_reading reading = {0};
    struct event_sum sum = {0};
    reading_add(&reading, &raw, true);
    scaling_add(scaling, &reading, &event, last, &sum);
    return sum;
}

static void a_counter_that_always_ran_is_exact(void **state)
{
    struct event_sum sum =
        take(&(struct scaling){0}, (struct raw_count){(1ULL << 60) + 1, 7, 7}, true);
    assert_int_equal(sum.count, (1ULL << 60) + 1);
    assert_false(sum.scaled);
}

static void each_stretch_is_scaled_by_its_own_rate(void **state)
{
    struct scaling scaling = {0};
    assert_int_equal(take(&scaling, (struct raw_count){1000, 10 * MS, 2 * MS}, false).count, 5000);
    struct event_sum sum = take(&scaling, (struct raw_count){1010, 20 * MS, 12 * MS}, true);
    assert_int_equal(sum.count, 5010);
    assert_true(sum.scaled);
}

static void time_without_a_counter_waits_for_a_rate(void **state)
{
    struct scaling scaling = {0};
    take(&scaling, (struct raw_count){1000, 10 * MS, 10 * MS}, false);
    assert_int_equal(take(&scaling, (struct raw_count){1000, 20 * MS, 10 * MS}, false).count, 1000);
    assert_int_equal(take(&scaling, (struct raw_count){1000, 30 * MS, 10 * MS}, true).count, 3000);
}

static void a_counter_that_never_ran_has_no_value(void **state)
{
    struct event_sum sum = take(&(struct scaling){0}, (struct raw_count){0, 10 * MS, 0}, true);
    uint8_t flags;
    sum_value(&sum, &event, &flags);
    assert_int_equal(flags, METRIHOST_VALUE_MISSING);
}

static void falling_and_negative_counts_are_noticed(void **state)
{
    struct scaling scaling = {0};
    take(&scaling, (struct raw_count){1000, MS, MS}, false);
    assert_int_equal(take(&scaling, (struct raw_count){900, 2 * MS, 2 * MS}, false).fall, 100);
    assert_int_equal(take(&scaling, (struct raw_count){-5, 3 * MS, 3 * MS}, false).fall, 1005);
    assert_int_equal(take(&scaling, (struct raw_count){1100, 4 * MS, 4 * MS}, true).fall, 0);
}

static void two_kinds_of_core_add_up_unscaled(void **state)
{
    struct event_reading reading = {0};
    struct event_sum sum = {0};
    reading_add(&reading, &(struct raw_count){300, 10 * MS, 3 * MS}, true);
    reading_add(&reading, &(struct raw_count){350, 10 * MS + 5, 7 * MS + 5}, true);
    scaling_add(&(struct scaling){0}, &reading, &event, true, &sum);
    assert_int_equal(sum.count, 650);
    assert_false(sum.scaled);
}

static void estimates_never_fall(void **state)
{
    unsigned short seed[3] = {1, 2, 3};
    struct scaling scaling = {0};
    struct raw_count raw = {0};
    uint64_t before = 0;
    for (int i = 0; i < 100000; i++) {
        uint64_t running = nrand48(seed) % 3 ? nrand48(seed) % (3 * MS) : 0;
        raw_add(&raw, &(struct raw_count){running * (nrand48(seed) % 5),
                                          running + nrand48(seed) % (3 * MS), running});
        uint64_t count = take(&scaling, raw, nrand48(seed) % 50 == 0).count;
        assert_true(count >= before && count >= raw.count);
        before = count;
    }
    assert_in_range(before, 1.95 * raw.enabled_ns, 2.05 * raw.enabled_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_that_always_ran_is_exact),
        cmocka_unit_test(each_stretch_is_scaled_by_its_own_rate),
        cmocka_unit_test(time_without_a_counter_waits_for_a_rate),
        cmocka_unit_test(a_counter_that_never_ran_has_no_value),
        cmocka_unit_test(falling_and_negative_counts_are_noticed),
        cmocka_unit_test(two_kinds_of_core_add_up_unscaled),
        cmocka_unit_test(estimates_never_fall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
