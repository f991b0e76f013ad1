/* The `measure` of each check, and what they share. */
#pragma once

#include "selftest/runner.h"
#include "selftest/selftest.h"

typedef int selftest_measure(struct selftest_runner *runner, struct known_answer *answer);

/* counts.c */
selftest_measure measure_instructions, measure_branches, measure_flops, measure_multiplexing,
    measure_faults, measure_perf_faults, measure_bytes_read, measure_bytes_written, measure_memory;
/* threads.c */
selftest_measure measure_thread_time, measure_thread_faults;
/* sampling.c */
selftest_measure measure_stacks, measure_cost;
/* energy.c */
selftest_measure measure_energy_rise, measure_energy_routes, measure_gpu_energy;

/* `tolerance` is a share of `expected`. */
static inline struct known_answer answer_near(double expected, double got, double tolerance)
{
    return (struct known_answer){.expected = expected,
                                 .got = got,
                                 .least = expected * (1 - tolerance),
                                 .most = expected * (1 + tolerance)};
}

static inline struct known_answer answer_at_least(double least, double got)
{
    return (struct known_answer){.expected = least, .got = got, .least = least, .most = INFINITY};
}

static inline struct known_answer answer_at_most(double most, double got)
{
    return (struct known_answer){.expected = most, .got = got, .least = -INFINITY, .most = most};
}
