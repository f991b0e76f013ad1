/* How often stacks are sampled unless the user says. */
#pragma once

#include <stdint.h>

/* Not 100 and 20, which would keep step with the program's own timers. */
enum { STACKS_DEFAULT_HZ = 99, STACKS_LEAST_DEFAULT_HZ = 19, STACKS_MOST_HZ = 10000 };

/* For each of a job's `ranks`; 0 if it is no job, or of unknown size. */
uint64_t stacks_default_hz(uint64_t ranks);
/* One in how many samples is kept, once the run is `age_ns` old. */
uint32_t stacks_stride(uint64_t period_ns, uint64_t age_ns);
