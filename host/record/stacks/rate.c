#include "record/stacks/rate.h"

#include <sys/param.h>

#include "common/clock.h"

#define FIRST_THINNING_NS (300 * NS_PER_S)
#define LONGEST_THINNED_PERIOD_NS (250 * NS_PER_MS)

/* A sample of any rank holds all of them up, and a thread's timer cannot be aligned to others. */
uint64_t stacks_default_hz(uint64_t ranks)
{
    return MAX(STACKS_DEFAULT_HZ / MAX(ranks, 1), STACKS_LEAST_DEFAULT_HZ);
}

/* The events keep their period, since PERF_EVENT_IOC_PERIOD does not reach inherited ones. */
uint32_t stacks_stride(uint64_t period_ns, uint64_t age_ns)
{
    uint32_t stride = 1;
    while (age_ns >= stride * FIRST_THINNING_NS &&
           2 * period_ns * stride <= LONGEST_THINNED_PERIOD_NS)
        stride *= 2;
    return stride;
}
