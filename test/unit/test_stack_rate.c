#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/clock.h"
#include "record/stacks/rate.h"

#define MINUTE_NS (60 * NS_PER_S)

static void the_stride_doubles_with_the_age(void **state)
{
    const uint64_t period = NS_PER_S / STACKS_DEFAULT_HZ;
    assert_int_equal(stacks_stride(period, 5 * MINUTE_NS - 1), 1);
    assert_int_equal(stacks_stride(period, 5 * MINUTE_NS), 2);
    assert_int_equal(stacks_stride(period, 19 * MINUTE_NS), 4);
}

static void any_rank_keeps_four_to_eight_samples_a_second_in_the_end(void **state)
{
    for (uint64_t ranks = 0; ranks < 200; ranks++) {
        uint64_t period = NS_PER_S / stacks_default_hz(ranks);
        assert_in_range(period * stacks_stride(period, UINT64_MAX), NS_PER_S / 8, NS_PER_S / 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stride_doubles_with_the_age),
        cmocka_unit_test(any_rank_keeps_four_to_eight_samples_a_second_in_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
