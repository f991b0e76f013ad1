/* Finds a run's process and time in Score-P's trace, which names no timer and may have no date. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/clock.h"
#include "common/fail.h"
#include "job/overlay.h"

static const struct {
    const char *name, *fact;
    uint64_t units_a_tick;
} timers[] = {
    {.name = "clock_gettime", .fact = FACT_CLOCK_RAW, .units_a_tick = 1},
    {.name = "gettimeofday", .fact = FACT_CLOCK_WALL, .units_a_tick = NS_PER_US},
    {.name = "tsc", .fact = FACT_CLOCK_TSC, .units_a_tick = 1},
};

/* Either may lack its domain. */
static bool is_same_host(const char *a, const char *b)
{
    size_t length = strcspn(a, ".");
    return length == strcspn(b, ".") && strncmp(a, b, length) == 0;
}

const char *overlay_unmeasured_host(const struct scorep_trace *scorep, const struct stored_job *job)
{
    const char *measured = NULL;
    array_for_each (process, &scorep->processes) {
        const char *host = scorep_trace_host(scorep, process);
        for (size_t i = 0; measured != host && i < job->runs.count; i++)
            if (is_same_host(host, job->runs.items[i].host))
                measured = host;
        if (measured != host)
            return host;
    }
    return NULL;
}

/* Score-P numbers its processes by rank. */
static void find_process(struct overlay_place *place, const struct scorep_trace *scorep,
                         const struct stored_job *job, const struct job_run *run)
{
    int64_t rank = run->part.rank;
    if (rank >= 0 && (size_t)job->ranks == scorep->processes.count && rank < job->ranks &&
        is_same_host(scorep_trace_host(scorep, &scorep->processes.items[rank]), run->host)) {
        place->process = &scorep->processes.items[rank];
        place->is_alone = true;
        return;
    }
    array_for_each (process, &scorep->processes)
        if (is_same_host(scorep_trace_host(scorep, process), run->host)) {
            place->process = process;
            place->is_alone = scorep->processes.count == 1;
            return;
        }
}

/* With the right timer, the ticks come at the trace's rate and its middle lies within the run. */
static bool fits(const struct overlay_place *place, const struct scorep_clock *clock,
                 const struct job_run *run)
{
    double rate = clock_pairs_rate(&place->to_timer) * NS_PER_S / (double)place->units_a_tick;
    uint64_t middle = clock->start + (clock->end - clock->start) / 2;
    return fabs(rate / (double)clock->resolution - 1) < 0.01 &&
           overlay_place_time(place, run->span_start) <= middle &&
           middle <= overlay_place_time(place, run->span_end);
}

int overlay_place_find(struct overlay_place *place, const struct scorep_trace *scorep,
                       const struct stored_job *job, const struct job_run *run,
                       const struct facts *facts)
{
    find_process(place, scorep, job, run);
    if (!place->process)
        return fail(EINVAL,
                    "%s was recorded on %s, and Score-P's trace has no process there; give the "
                    "two from one execution",
                    run->anchor, run->host);
    if (!facts_text(facts, FACT_CLOCK_RAW))
        return fail(ENOTSUP,
                    "%s has no readings of Score-P's timers, as it was recovered or is of "
                    "metrihost 0.2.0; record it again",
                    run->anchor);
    int error = scorep_trace_offsets(scorep, place->process, &place->to_trace);
    if (error)
        return error;
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        clock_pairs_free(&place->to_timer);
        place->timer = timers[i].name;
        place->units_a_tick = timers[i].units_a_tick;
        if (clock_pairs_decode(facts_text(facts, timers[i].fact), &place->to_timer) &&
            fits(place, &scorep->clock, run)) {
            double tick_ns = (double)NS_PER_S / (double)scorep->clock.resolution;
            place->error_ns = clock_pairs_error(&place->to_timer) + tick_ns;
            return 0;
        }
    }
    return fail(EINVAL,
                "%s and %s do not cover the same time. Give the two from one execution, with "
                "SCOREP_TIMER set to tsc, clock_gettime or gettimeofday",
                run->anchor, scorep->anchor);
}

uint64_t overlay_place_time(const struct overlay_place *place, uint64_t time)
{
    uint64_t ticks = clock_pairs_convert(&place->to_timer, time) / place->units_a_tick;
    return clock_pairs_convert(&place->to_trace, ticks);
}

void overlay_place_free(struct overlay_place *place)
{
    clock_pairs_free(&place->to_timer);
    clock_pairs_free(&place->to_trace);
}
