/* The `measure` of each check, and what they share. */
#pragma once

#include "selftest/runner.h"
#include "selftest/selftest.h"

typedef int selftest_measure(struct selftest_runner *runner, struct known_answer *answer);

/* counts.c */
/* The kernel moves multiplexed events on by one place every 1 to 10 ms. */
enum { EXACT_LOOP_MS = 30, MULTIPLEXED_LOOP_MS = 300 };

struct known_count {
    const char *options, *work;
    const char *metric;  /* its name may also end in ":u"; NULL for the run's only one */
    uint64_t base, more; /* the amount of the first run, and what the second does besides */
    double per_amount, tolerance;
    unsigned loop_ms; /* if set, the work is the counted loop, for about so long */
};

int measure_count(struct selftest_runner *runner, struct known_count known,
                  struct known_answer *answer);
selftest_measure measure_multiplexing;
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
