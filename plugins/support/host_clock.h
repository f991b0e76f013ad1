/* For a plugin that stamps readings with CLOCK_MONOTONIC. The host's clock has no stated unit. */
#pragma once

#include <stdint.h>

struct host_clock {
    uint64_t (*read)(void);
    uint64_t begin_time, begin_ns; /* one moment, on the host's clock and on ours */
};

void host_clock_begin(struct host_clock *clock);
/* The host's time, by the line through that moment and now. */
uint64_t host_clock_at(const struct host_clock *clock, uint64_t monotonic_ns);
