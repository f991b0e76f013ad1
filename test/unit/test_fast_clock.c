#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/clock.h"
#include "sdk/region/fast_clock.h"

#define TOLERANCE_NS NS_PER_US

static void follow_for(struct fast_clock *clock, uint64_t ns)
{
    for (uint64_t end = clock_now() + ns, last = 0; last < end;) {
        uint64_t before = clock_now();
        uint64_t now = fast_clock_now(clock);
        assert_in_range(now, before - TOLERANCE_NS, clock_now() + TOLERANCE_NS);
        assert_true(now >= last);
        last = now;
    }
}

static void follows_the_monotonic_clock(void **state)
{
    struct fast_clock clock = {.has_tsc = fast_clock_kernel_uses_tsc()};
    follow_for(&clock, 50 * NS_PER_MS);
    assert_int_equal(clock.window > 0, clock.has_tsc);
    follow_for(&(struct fast_clock){.has_tsc = false}, NS_PER_MS);
}

/* In a suspend the TSC runs on, or starts again, while the clock stands still. */
static void survives_a_jump_of_the_tsc(void **state)
{
    struct fast_clock clock = {.has_tsc = fast_clock_kernel_uses_tsc()};
    for (int64_t jump = -10000000000; jump <= 10000000000; jump += 20000000000) {
        follow_for(&clock, 10 * NS_PER_MS);
        clock.base_ticks -= (uint64_t)jump;
        clock.anchor_ticks -= (uint64_t)jump;
        follow_for(&clock, 10 * NS_PER_MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_monotonic_clock),
        cmocka_unit_test(survives_a_jump_of_the_tsc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
