/* Counts that are known exactly. Each is the difference of two runs, so that start-up cancels. */
#include <errno.h>
#include <string.h>

#include "common/fail.h"
#include "selftest/checks.h"

enum {
    EXACT_LOOP_MS = 30,
    /* The kernel moves multiplexed events on by one place every 1 to 10 ms. */
    MULTIPLEXED_LOOP_MS = 300,
    /* More than any PMU has counters: Arm's can have 31. */
    MULTIPLEXED_EVENTS = 32,
    FAULTS = 5000,
    BLOCKS = 1000,
    MEMORY_BYTES = 64 << 20,
};

/* A CPU may count an instruction and a branch for each interrupt. */
static const double HARDWARE_TOLERANCE = 0.005, MULTIPLEXED_TOLERANCE = 0.05;
/* The faults of a start vary by a few with the layout of the address space. */
static const double FAULT_TOLERANCE = 0.005;
/* The kernel adds resident pages up in batches for each CPU. */
static const double MEMORY_TOLERANCE = 0.1;

struct known_count {
    const char *options, *work;
    const char *metric;  /* its name may also end in ":u"; NULL for the run's only one */
    uint64_t base, more; /* the amount of the first run, and what the second does besides */
    double per_amount, tolerance;
};

struct run_count {
    double value;
    bool is_estimate;
};

static const struct metric_summary *find_metric(const struct summary *summary, const char *name)
{
    if (!name)
        return summary->metrics.count == 1 ? summary->metrics.items : NULL;
    AUTO_FREE char *in_user_mode = xasprintf("%s:u", name);
    const struct metric_summary *whole = summary_metric(summary, name);
    return whole ? whole : summary_metric(summary, in_user_mode);
}

static int count_once(struct selftest_runner *runner, const struct known_count *known,
                      uint64_t amount, struct run_count *counted)
{
    CLEANUP(workload_run_free) struct workload_run run = {0};
    struct workload_request request = {
        .options = known->options, .work = known->work, .amount = amount};
    int error = workload_record(runner, request, &run);
    if (error)
        return error;
    const struct metric_summary *metric = find_metric(run.summary, known->metric);
    if ((error = workload_check_metric(metric)))
        return error;
    counted->value = metric->definition.is_peak ? metric->figures.max : metric->figures.total;
    counted->is_estimate = metric->figures.quality.estimate != NULL;
    return 0;
}

static int count_difference(struct selftest_runner *runner, struct known_count known,
                            struct known_answer *answer)
{
    struct run_count small, large;
    int error;
    if ((error = count_once(runner, &known, known.base, &small)) ||
        (error = count_once(runner, &known, known.base + known.more, &large)))
        return error;
    if (small.is_estimate || large.is_estimate)
        known.tolerance = fmax(known.tolerance, MULTIPLEXED_TOLERANCE);
    *answer = answer_near(known.per_amount * (double)known.more, large.value - small.value,
                          known.tolerance);
    return 0;
}

/* Rounded up to one digit, so that the reader sees at a glance how close a count is. */
static uint64_t iterations_for(const struct selftest_runner *runner, unsigned ms)
{
    double iterations = runner->iterations_per_ms * ms;
    double step = pow(10, floor(log10(iterations)));
    return (uint64_t)(ceil(iterations / step) * step);
}

static int count_in_loop(struct selftest_runner *runner, struct known_count known, unsigned ms,
                         struct known_answer *answer)
{
    if (!LOOP_IS_COUNTED)
        return fail(ENOTSUP, "the counted loop is written for x86-64 and arm64 only");
    known.work = WORK_LOOP;
    known.more = iterations_for(runner, ms);
    known.base = known.more / 4;
    known.tolerance = HARDWARE_TOLERANCE;
    return count_difference(runner, known, answer);
}

int measure_instructions(struct selftest_runner *runner, struct known_answer *answer)
{
    struct known_count known = {.options = "-e perf:instructions:u",
                                .per_amount = LOOP_INSTRUCTIONS};
    return count_in_loop(runner, known, EXACT_LOOP_MS, answer);
}

int measure_branches(struct selftest_runner *runner, struct known_answer *answer)
{
    struct known_count known = {.options = "-e perf:branches:u", .per_amount = LOOP_BRANCHES};
    return count_in_loop(runner, known, EXACT_LOOP_MS, answer);
}

int measure_flops(struct selftest_runner *runner, struct known_answer *answer)
{
    struct known_count known = {
        .options = "--set flops", .metric = "fp-operations", .per_amount = LOOP_FLOPS};
    return count_in_loop(runner, known, MULTIPLEXED_LOOP_MS, answer);
}

/* One event under many names: the modifier S concerns only sampling. */
static char *many_times_over(const char *event)
{
    char modifiers[MULTIPLEXED_EVENTS] = "";
    CLEANUP(strings_free) struct strings options = {0};
    for (size_t i = 0; i < MULTIPLEXED_EVENTS; i++) {
        memset(modifiers, 'S', i);
        strings_format(&options, "-e %s%s", event, modifiers);
    }
    return strings_join(&options, " ");
}

int measure_multiplexing(struct selftest_runner *runner, struct known_answer *answer)
{
    struct known_count alone = {.options = "-e perf:instructions:u", .work = WORK_LOOP};
    uint64_t iterations = iterations_for(runner, MULTIPLEXED_LOOP_MS);
    struct run_count exact;
    int error = count_once(runner, &alone, iterations, &exact);
    if (error)
        return error;
    if (exact.is_estimate)
        return fail(ENOTSUP, "even one event is multiplexed: another program holds the counters");

    AUTO_FREE char *options = many_times_over("perf:instructions:u");
    CLEANUP(workload_run_free) struct workload_run run = {0};
    struct workload_request request = {.options = options, .work = WORK_LOOP, .amount = iterations};
    if ((error = workload_record(runner, request, &run)))
        return error;
    /* An event whose turn never came has no total, and one on a fixed counter may be exact. */
    double sum = 0, estimates = 0, unmarked = 0;
    array_for_each (metric, &run.summary->metrics) {
        const struct figures *figures = &metric->figures;
        bool is_right = fabs(figures->total / exact.value - 1) <= HARDWARE_TOLERANCE;
        if (isnan(figures->total) || (!figures->quality.estimate && is_right))
            continue;
        sum += figures->total;
        estimates++;
        unmarked += !figures->quality.estimate;
    }
    if (!estimates)
        return fail(ENOTSUP, "this PMU did not multiplex %d events", MULTIPLEXED_EVENTS);
    *answer = answer_near(exact.value, sum / estimates, MULTIPLEXED_TOLERANCE);
    return unmarked ? fail(EIO, "counts that are off are not marked as estimates") : 0;
}

static int count_faults(struct selftest_runner *runner, const char *options,
                        struct known_answer *answer)
{
    struct known_count known = {.options = options,
                                .work = WORK_FAULTS,
                                .base = 1,
                                .more = FAULTS,
                                .per_amount = 1,
                                .tolerance = FAULT_TOLERANCE};
    return count_difference(runner, known, answer);
}

int measure_faults(struct selftest_runner *runner, struct known_answer *answer)
{
    return count_faults(runner, "-e proc:page-faults", answer);
}

int measure_perf_faults(struct selftest_runner *runner, struct known_answer *answer)
{
    return count_faults(runner, "-e perf:page-faults:u", answer);
}

static int count_bytes(struct selftest_runner *runner, const char *options, double per_block,
                       struct known_answer *answer)
{
    struct known_count known = {
        .options = options, .work = WORK_COPY, .base = 1, .more = BLOCKS, .per_amount = per_block};
    return count_difference(runner, known, answer);
}

int measure_bytes_read(struct selftest_runner *runner, struct known_answer *answer)
{
    return count_bytes(runner, "-e proc:io-read", COPY_BLOCK_BYTES, answer);
}

int measure_bytes_written(struct selftest_runner *runner, struct known_answer *answer)
{
    return count_bytes(runner, "-e proc:io-write", 2 * COPY_BLOCK_BYTES, answer);
}

int measure_memory(struct selftest_runner *runner, struct known_answer *answer)
{
    /* The base is above what the recorder's fork had before its exec. */
    struct known_count known = {.options = "-e proc:peak-rss",
                                .work = WORK_MEMORY,
                                .base = MEMORY_BYTES / 4,
                                .more = MEMORY_BYTES,
                                .per_amount = 1,
                                .tolerance = MEMORY_TOLERANCE};
    return count_difference(runner, known, answer);
}
