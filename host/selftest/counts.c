/* Counts that are known exactly. Each is the difference of two runs, so that start-up cancels. */
#include <errno.h>
#include <string.h>

#include "common/fail.h"
#include "selftest/checks.h"

/* More than any PMU has counters: Arm's can have 31. */
enum { MULTIPLEXED_EVENTS = 32 };

/* A CPU may count an instruction and a branch for each interrupt. */
static const double HARDWARE_TOLERANCE = 0.005, MULTIPLEXED_TOLERANCE = 0.05;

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

/* Rounded up to one digit, so that the reader sees at a glance how close a count is. */
static uint64_t iterations_for(const struct selftest_runner *runner, unsigned ms)
{
    double iterations = runner->iterations_per_ms * ms;
    double step = pow(10, floor(log10(iterations)));
    return (uint64_t)(ceil(iterations / step) * step);
}

int measure_count(struct selftest_runner *runner, struct known_count known,
                  struct known_answer *answer)
{
    if (known.loop_ms) {
        if (!LOOP_IS_COUNTED)
            return fail(ENOTSUP, "the counted loop is written for x86-64 and arm64 only");
        known.work = WORK_LOOP;
        known.more = iterations_for(runner, known.loop_ms);
        known.base = known.more / 4;
        known.tolerance = HARDWARE_TOLERANCE;
    }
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
