#include "output/html_lanes.h"

#include <stdlib.h>

#include "base/clock.h"
#include "output/export_walk.h"
#include "output/json_values.h"

/* A lane has at most two spans for each of its SLOTS, so these bound the size of the page. */
enum { MOST_THREADS = 6, MOST_DEPTH = 5, SLOTS = 1024, MIXED = -1 };

/* One call, or neighbours that are each shorter than a slot. */
struct stretch {
    uint64_t from, to, calls;
    ptrdiff_t region;
    bool is_short;
};

struct lanes {
    const struct export_job *job;
    uint64_t slot;
    size_t threads; /* that have calls, drawn or not */
    const struct trace_location *thread;
    bool partial;
    struct stretch last[MOST_DEPTH];
    ptrdiff_t *name_of; /* by region: its place in `names`, plus 1 */
    struct json_object *names, *titles;
    const char *separator;
};

static ptrdiff_t name_index(struct lanes *lanes, ptrdiff_t region)
{
    if (region == MIXED)
        return MIXED;
    if (!lanes->name_of[region]) {
        json_append(lanes->names, json_text(lanes->job->trace->regions.items[region]->name));
        lanes->name_of[region] = (ptrdiff_t)json_object_array_length(lanes->names);
    }
    return lanes->name_of[region] - 1;
}

static void write_last(struct lanes *lanes, size_t depth)
{
    struct stretch *span = &lanes->last[depth];
    if (span->calls == 0)
        return;
    fprintf(lanes->job->stream, "%s[%zu,%zu,%td,%.7g,%.4g,%llu]", lanes->separator,
            lanes->threads - 1, depth, name_index(lanes, span->region),
            (double)(int64_t)(span->from - lanes->job->origin) / NS_PER_S,
            (double)(span->to - span->from) / NS_PER_S, (unsigned long long)span->calls);
    lanes->separator = ",";
    span->calls = 0;
}

static int leave(void *state, const struct export_call *call, uint64_t time)
{
    struct lanes *lanes = state;
    lanes->threads += !lanes->thread;
    lanes->thread = call->location;
    lanes->partial |= call->partial;
    if (lanes->threads > MOST_THREADS || call->depth >= MOST_DEPTH)
        return 0;
    struct stretch *last = &lanes->last[call->depth];
    struct stretch next = {call->entered, time, 1, (ptrdiff_t)call->region->index,
                           .is_short = time - call->entered < lanes->slot};
    if (last->calls > 0 && last->is_short && next.is_short && next.from - last->to < lanes->slot) {
        last->to = time;
        last->calls++;
        last->region = last->region == next.region ? next.region : MIXED;
    } else {
        write_last(lanes, call->depth);
        *last = next;
    }
    return 0;
}

static int never_left(void *state, const struct export_call *call)
{
    uint64_t ended = call->location->run->ended;
    return leave(state, call, ended > call->entered ? ended : call->entered);
}

static int end_location(void *state)
{
    struct lanes *lanes = state;
    for (size_t depth = 0; depth < MOST_DEPTH; depth++)
        write_last(lanes, depth);
    if (lanes->thread && lanes->threads <= MOST_THREADS) {
        struct json_object *title = json_append(lanes->titles, must(json_object_new_object()));
        json_set(title, "name", json_text(lanes->thread->name));
        json_set(title, "tid", json_known(lanes->thread->tid));
        json_set(title, "partial", json_text(lanes->partial ? "some calls are not drawn" : NULL));
    }
    lanes->thread = NULL;
    lanes->partial = false;
    return 0;
}

static int begin(const struct export_job *job, void **state)
{
    struct lanes *lanes = *state = xcalloc(1, sizeof *lanes);
    lanes->job = job;
    lanes->slot = (job->to - job->from) / SLOTS + 1;
    lanes->name_of = xcalloc(job->trace->regions.count + 1, sizeof *lanes->name_of);
    lanes->names = must(json_object_new_array());
    lanes->titles = must(json_object_new_array());
    lanes->separator = "";
    fputs("{\"spans\":[", job->stream);
    return 0;
}

static int finish(void *state)
{
    struct lanes *lanes = state;
    fprintf(lanes->job->stream, "],\"count\":%zu,\"names\":%s,\"threads\":%s}", lanes->threads,
            json_object_to_json_string(lanes->names), json_object_to_json_string(lanes->titles));
    return 0;
}

static void free_lanes(void *state)
{
    struct lanes *lanes = state;
    json_object_put(lanes->names);
    json_object_put(lanes->titles);
    free(lanes->name_of);
    free(lanes);
}

static const struct exporter lanes_exporter = {
    .begin = begin,
    .leave = leave,
    .never_left = never_left,
    .end_location = end_location,
    .finish = finish,
    .free = free_lanes,
};

int html_lanes(FILE *out, const struct summary *summary, struct trace_progress progress)
{
    CLEANUP(trace_close) struct trace *trace = NULL;
    int error = trace_open(summary->path, &trace);
    if (error)
        return error;
    struct export_plan plan = {
        .exporter = &lanes_exporter,
        .job = {trace, .origin = summary->from, .from = summary->from, .to = summary->to,
                .stream = out},
        .regions = true,
        .progress = progress,
    };
    return export_walk(trace, &plan, &(struct export_outcome){0});
}
