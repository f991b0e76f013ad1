#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "plugins/sensors/energy_counter.h"

#define JOULE UINT64_C(1000000)
/* max_energy_range_uj of an Intel package: 2^32 - 1 counts of 61.035 uJ. */
#define PACKAGE_RANGE UINT64_C(262143328850)

static struct energy_counter counter_with(uint64_t range_uj)
{
    return (struct energy_counter){.range_uj = range_uj, .most_watts = 1500};
}

static enum counter_fault read_at(struct energy_counter *counter, uint64_t second, uint64_t uj)
{
    uint64_t ns = (1 + second) * SECOND_NS;
    return counter_step(counter, uj, (struct read_window){ns, ns});
}

/* A steady load on the hardware's 32-bit register, read as seldom as the plugin allows. */
static uint64_t joules_counted(uint64_t watts, uint64_t seconds)
{
    struct energy_counter counter = counter_with(PACKAGE_RANGE);
    assert_int_equal(counter_period_ns(&counter), SECOND_NS);
    for (uint64_t second = 0; second <= seconds; second++) {
        uint32_t counts = (uint32_t)(watts * second * JOULE * 1000 / 61035);
        assert_int_equal(read_at(&counter, second, counts * UINT64_C(61035) / 1000), COUNTER_SOUND);
    }
    return (counter.used_uj + JOULE / 2) / JOULE;
}

static void a_wrap_adds_the_rest_of_the_range_and_one_count(void **state)
{
    struct energy_counter counter = counter_with(PACKAGE_RANGE);
    read_at(&counter, 0, 262000000000);
    assert_int_equal(read_at(&counter, 1, 1000000), COUNTER_SOUND);
    assert_int_equal(counter.used_uj, 144328850 + 61);
}

static void a_long_run_keeps_every_range(void **state)
{
    assert_int_equal(joules_counted(163, 1795), 292585);
    assert_int_equal(joules_counted(400, 2000), 800000);
    assert_int_equal(joules_counted(1200, 3600), 4320000);
}

static void a_pause_that_could_hide_a_wrap_is_a_gap(void **state)
{
    struct energy_counter counter = counter_with(PACKAGE_RANGE);
    read_at(&counter, 0, 0);
    assert_int_equal(read_at(&counter, 2000, 13570 * JOULE), COUNTER_GAP);
    assert_int_equal(counter.used_uj, 0);
}

static void a_fall_without_a_range_is_left_out(void **state)
{
    const uint64_t ranges[] = {RANGE_UNKNOWN, RANGE_ENDLESS};
    for (size_t i = 0; i < LENGTH(ranges); i++) {
        struct energy_counter counter = counter_with(ranges[i]);
        read_at(&counter, 0, 5000);
        assert_int_equal(read_at(&counter, 1, 9000), COUNTER_SOUND);
        assert_int_equal(read_at(&counter, 2, 100), COUNTER_FELL);
        assert_int_equal(counter.used_uj, 4000);
        assert_int_equal(read_at(&counter, 3, 350), COUNTER_SOUND);
        assert_int_equal(counter.used_uj, 4250);
    }
}

static void no_range_of_32_bits_is_guessed(void **state)
{
    struct energy_counter counter = counter_with(RANGE_UNKNOWN);
    read_at(&counter, 0, 4000000000);
    assert_int_equal(read_at(&counter, 1, 10000), COUNTER_FELL);
    assert_int_equal(counter.used_uj, 0);
}

static void a_reset_is_not_taken_for_a_wrap(void **state)
{
    struct energy_counter counter = counter_with(PACKAGE_RANGE);
    read_at(&counter, 0, 100000000000);
    assert_int_equal(read_at(&counter, 1, 5000000), COUNTER_RESET);
    assert_int_equal(counter.used_uj, 0);
}

static void kilowatts_from_one_package_are_implausible(void **state)
{
    struct energy_counter counter = counter_with(PACKAGE_RANGE);
    read_at(&counter, 0, 71742470720);
    assert_int_equal(read_at(&counter, 1, 76885335520), COUNTER_IMPLAUSIBLE);
    assert_int_equal(read_at(&counter, 2, 80078047008), COUNTER_IMPLAUSIBLE);
    assert_int_equal(counter.used_uj, 0);
}

static void a_counter_may_pause_and_catch_up(void **state)
{
    struct energy_counter counter = counter_with(PACKAGE_RANGE);
    for (uint64_t second = 0; second < 10; second++)
        read_at(&counter, second, 0);
    assert_int_equal(read_at(&counter, 10, 4000 * JOULE), COUNTER_SOUND);
    assert_int_equal(counter.used_uj, 4000 * JOULE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrap_adds_the_rest_of_the_range_and_one_count),
        cmocka_unit_test(a_long_run_keeps_every_range),
        cmocka_unit_test(a_pause_that_could_hide_a_wrap_is_a_gap),
        cmocka_unit_test(a_fall_without_a_range_is_left_out),
        cmocka_unit_test(no_range_of_32_bits_is_guessed),
        cmocka_unit_test(a_reset_is_not_taken_for_a_wrap),
        cmocka_unit_test(kilowatts_from_one_package_are_implausible),
        cmocka_unit_test(a_counter_may_pause_and_catch_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
