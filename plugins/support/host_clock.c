#include "host_clock.h"

#include <sys/param.h>

#include "support.h"

void host_clock_begin(struct host_clock *clock)
{
    clock->begin_time = clock->read();
    clock->begin_ns = monotonic_now();
}

uint64_t host_clock_at(const struct host_clock *clock, uint64_t monotonic_ns)
{
    uint64_t now_ns = monotonic_now(), now = clock->read();
    if (monotonic_ns <= clock->begin_ns)
        return clock->begin_time;
    double share = (double)(now_ns - MIN(monotonic_ns, now_ns)) / (now_ns - clock->begin_ns);
    return now - (uint64_t)(share * (now - clock->begin_time));
}
