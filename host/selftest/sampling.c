/* Whether sampled stacks are whole, and what a default run's sampling costs. */
#include <errno.h>
#include <string.h>

#include "common/fail.h"
#include "model/stacks.h"
#include "selftest/checks.h"

enum {
    STACK_MS = 150,
    LEAST_WHOLE_PERCENT = 95,
    COST_MS = 400,
    MOST_COST_PERCENT = 5,
    PROC_READINGS = 200,
    /* On a machine so slow that this is more, as under emulation, a tick may cost as much. */
    PROC_READINGS_PER_TICK = 50,
};

static bool is_call_of(const struct profile_node *node, const char *function)
{
    return node && strcmp(node->function->name, function) == 0;
}

static bool is_whole(const struct profile_node *innermost)
{
    const struct profile_node *node = innermost->parent;
    size_t depth = 0;
    for (; is_call_of(node, OUTER_FUNCTION); node = node->parent)
        depth++;
    while (node && node->parent)
        node = node->parent;
    return depth == STACK_DEPTH && node && !is_call_of(node, FUNCTION_CUT);
}

int measure_stacks(struct selftest_runner *runner, struct known_answer *answer)
{
    CLEANUP(workload_run_free) struct workload_run run = {0};
    struct workload_request request = {
        .options = "--stacks=997 -e proc:cpu-time", .work = WORK_STACK, .amount = STACK_MS};
    int error = workload_record(runner, request, &run);
    if (error)
        return error;
    const struct profile *profile = &run.summary->profile;
    if (!profile->sampled || !profile->all.samples)
        return fail(EIO, "no stack was sampled in %d ms of CPU time", STACK_MS);
    double innermost = 0, whole = 0;
    array_for_each (node, &profile->nodes)
        if (is_call_of(*node, INNERMOST_FUNCTION)) {
            innermost += (double)(*node)->total.samples;
            whole += is_whole(*node) ? (double)(*node)->total.samples : 0;
        }
    /* Under emulation, the program's start may have many of the samples, but not most. */
    double due = fmax(innermost, (double)profile->all.samples / 2);
    *answer = answer_at_least(LEAST_WHOLE_PERCENT, 100 * whole / due);
    return 0;
}

int measure_cost(struct selftest_runner *runner, struct known_answer *answer)
{
    CLEANUP(workload_run_free) struct workload_run pace = {0}, run = {0};
    struct workload_request reading = {
        .options = "-e proc:cpu-time", .work = WORK_READ_PROC, .amount = PROC_READINGS};
    struct workload_request watching = {.work = WORK_WATCH_PARENT, .amount = COST_MS};
    int error;
    if ((error = workload_record(runner, reading, &pace)) ||
        (error = workload_record(runner, watching, &run)))
        return error;
    double slow_percent =
        100 * PROC_READINGS_PER_TICK * pace.answer / (double)run.summary->interval_ns;
    /* Some drivers take milliseconds to read a counter of energy. */
    double domains = (double)run.summary->energy.domains.count;
    *answer =
        answer_at_most(round(fmax(MOST_COST_PERCENT, slow_percent)) + domains, run.answer / 1e4);
    return 0;
}
