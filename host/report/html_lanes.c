#include "report/html_lanes.h"

#include <stdlib.h>

#include "common/clock.h"
#include "export/walk.h"

/* A lane has at most two spans for each of its SLOTS, so these bound the size of the page. */
enum { MOST_THREADS = 6, MOST_DEPTH = 5, SLOTS = 1024, MIXED = -1 };

/* One call, or neighbours that are each shorter than a slot. */
struct stretch {
    uint64_t from, to, calls;
    ptrdiff_t region;
    bool is_short;
};

struct title {
    const struct trace_location *thread;
    bool partial;
};

struct lanes {
    const struct export_job *job;
    uint64_t slot;
    size_t threads; /* that have calls, drawn or not */
    const struct trace_location *thread;
    bool partial;
    struct stretch last[MOST_DEPTH];
    ptrdiff_t *name_of; /* by region: its place in `names`, plus 1 */
    ARRAY(const char *) names;
    ARRAY(struct title) titles;
    struct json_writer *json;
};

static ptrdiff_t name_index(struct lanes *lanes, ptrdiff_t region)
{
    if (region == MIXED)
        return MIXED;
    if (!lanes->name_of[region]) {
        *array_push(&lanes->names) = lanes->job->trace->regions.items[region]->name;
        lanes->name_of[region] = (ptrdiff_t)lanes->names.count;
    }
    return lanes->name_of[region] - 1;
}

static void write_last(struct lanes *lanes, size_t depth)
{
    struct stretch *span = &lanes->last[depth];
    if (span->calls == 0)
        return;
    struct json_writer *json = lanes->json;
    json_begin_array(json, NULL);
    json_write_integer(json, NULL, lanes->threads - 1);
    json_write_integer(json, NULL, depth);
    json_write_integer(json, NULL, name_index(lanes, span->region));
    json_write_double(json, NULL, (double)(int64_t)(span->from - lanes->job->origin) / NS_PER_S);
    json_write_double(json, NULL, (double)(span->to - span->from) / NS_PER_S);
    json_write_integer(json, NULL, span->calls);
    json_end_array(json);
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
    if (lanes->thread && lanes->threads <= MOST_THREADS)
        *array_push(&lanes->titles) = (struct title){lanes->thread, lanes->partial};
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
    lanes->json = job->context;
    json_begin_array(lanes->json, "spans");
    return 0;
}

static int finish(void *state)
{
    struct lanes *lanes = state;
    struct json_writer *json = lanes->json;
    json_end_array(json);
    json_write_integer(json, "count", lanes->threads);
    json_begin_array(json, "names");
    array_for_each (name, &lanes->names)
        json_write_text(json, NULL, *name);
    json_end_array(json);
    json_begin_array(json, "threads");
    array_for_each (title, &lanes->titles) {
        json_begin_object(json, NULL);
        json_write_text(json, "name", title->thread->name);
        json_write_known(json, "tid", title->thread->tid);
        json_write_text(json, "partial", title->partial ? "some calls are not drawn" : NULL);
        json_end_object(json);
    }
    json_end_array(json);
    return 0;
}

static void free_lanes(void *state)
{
    struct lanes *lanes = state;
    free(lanes->names.items);
    free(lanes->titles.items);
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

int html_lanes(struct json_writer *json, const char *key, const struct summary *summary,
               struct trace_progress progress)
{
    CLEANUP(trace_close) struct trace *trace = NULL;
    int error = trace_open(summary->path, &trace);
    if (error)
        return error;
    struct export_plan plan = {
        .exporter = &lanes_exporter,
        .job = {trace, .origin = summary->from, .from = summary->from, .to = summary->to,
                .stream = json->stream, .context = json},
        .regions = true,
        .progress = progress,
    };
    json_begin_object(json, key);
    error = export_walk(trace, &plan, &(struct export_outcome){0});
    json_end_object(json);
    return error;
}
