/* The moments that ranks share, on clocks of the test's own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <metrihost/moments.h>

#include "common/clock.h"

#define PERIOD_NS (10 * NS_PER_MS)

static uint64_t now = NS_PER_S, ns_of_a_reading, wall_lead;

int clock_gettime(clockid_t clock, struct timespec *time)
{
    now += ns_of_a_reading;
    *time = clock_timespec(now + (clock == CLOCK_REALTIME_COARSE ? wall_lead : 0));
    return 0;
}

static void test_a_step_of_the_wall_clock_moves_a_tick_by_half_a_period_at_most(void **state)
{
    uint64_t moment = NS_PER_S;
    for (uint64_t step = 0; step < 1000; step++) {
        wall_lead = step % 2 ? 1800000000 * NS_PER_S + step * 123457 : step;
        uint64_t next = metrihost_next_moment(moment, PERIOD_NS);
        assert_in_range(next - moment, PERIOD_NS / 2, PERIOD_NS * 3 / 2);
        assert_int_equal((next + wall_lead) % PERIOD_NS, 0);
        moment = next;
    }
}

static void test_coarse_clocks_may_be_fine(void **state)
{
    ns_of_a_reading = 30;
    wall_lead = 0;
    assert_in_range(metrihost_next_moment(NS_PER_S, PERIOD_NS) - NS_PER_S, PERIOD_NS,
                    PERIOD_NS + ns_of_a_reading);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_step_of_the_wall_clock_moves_a_tick_by_half_a_period_at_most),
        cmocka_unit_test(test_coarse_clocks_may_be_fine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
