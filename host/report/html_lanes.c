/* The calls of regions in a run's first threads, thinned out to what a screen can show. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/stored_json.h"
#include "common/clock.h"
#include "model/call.h"
#include "report/report.h"

/* A lane has at most two spans for each of its SLOTS, so these bound the size of the page. */
enum { MOST_THREADS = 6, MOST_DEPTH = 5, SLOTS = 1024, MIXED = -1 };

/* One call, or neighbours that are each shorter than a slot. */
struct lane_span {
    uint64_t from, to, calls;
    const struct trace_region *region; /* NULL for several */
    bool is_short;
};

struct lane_thread {
    const struct trace_location *location;
    bool lacks_calls;
};

struct lanes {
    const struct summary *summary;
    struct json_writer *json;
    uint64_t slot_ns;
    ARRAY(struct lane_thread) threads; /* that have calls, drawn or not */
    ptrdiff_t *name_of;                /* by region: its place in `names`, plus 1 */
    ARRAY(const char *) names;

    /* Of the thread that is being read. */
    struct lane_thread thread;       /* has no location until it has a call */
    struct strings untraced;         /* the regions that have calls without records */
    ARRAY(struct lane_span) entered; /* the open calls */
    struct lane_span last[MOST_DEPTH];
};

static void write_last(struct lanes *lanes, size_t depth)
{
    struct lane_span *span = &lanes->last[depth];
    if (span->calls == 0)
        return;
    if (span->region && !lanes->name_of[span->region->index]) {
        *array_push(&lanes->names) = span->region->name;
        lanes->name_of[span->region->index] = (ptrdiff_t)lanes->names.count;
    }
    struct json_writer *json = lanes->json;
    json_begin_array(json, NULL);
    json_write_integer(json, NULL, lanes->threads.count);
    json_write_integer(json, NULL, depth);
    json_write_integer(json, NULL, span->region ? lanes->name_of[span->region->index] - 1 : MIXED);
    json_write_double(json, NULL, (double)(int64_t)(span->from - lanes->summary->from) / NS_PER_S);
    json_write_double(json, NULL, (double)(span->to - span->from) / NS_PER_S);
    json_write_integer(json, NULL, span->calls);
    json_end_array(json);
    span->calls = 0;
}

static int on_enter(void *context, const struct trace_boundary *boundary)
{
    struct lanes *lanes = context;
    *array_push(&lanes->entered) =
        (struct lane_span){.from = boundary->time, .calls = 1, .region = boundary->region};
    return 0;
}

static int on_leave(void *context, const struct trace_boundary *boundary)
{
    struct lanes *lanes = context;
    size_t depth = --lanes->entered.count;
    struct lane_span next = lanes->entered.items[depth];
    next.to = boundary->time;
    if (next.to < lanes->summary->from || next.from > lanes->summary->to)
        return 0;
    lanes->thread.location = boundary->location;
    if (lanes->threads.count >= MOST_THREADS)
        return 0;
    if (!lanes->thread.lacks_calls)
        lanes->thread.lacks_calls = strings_contain(&lanes->untraced, next.region->name);
    if (depth >= MOST_DEPTH)
        return 0;
    if (boundary->ending == NEVER_ENDED)
        next.to = MAX(boundary->location->run->ended, next.from);
    next.is_short = next.to - next.from < lanes->slot_ns;
    struct lane_span *last = &lanes->last[depth];
    if (last->calls && last->is_short && next.is_short && next.from - last->to < lanes->slot_ns) {
        last->to = next.to;
        last->calls++;
        last->region = last->region == next.region ? next.region : NULL;
    } else {
        write_last(lanes, depth);
        *last = next;
    }
    return 0;
}

static int on_begin(void *context, const struct trace_location *location)
{
    struct lanes *lanes = context;
    array_for_each (text, &location->calls) {
        CLEANUP(stored_json_free) struct json_object *object = stored_json_parse(*text);
        struct stored_call call = stored_call_decode(object);
        if (call.name && call.untraced)
            strings_add(&lanes->untraced, call.name);
    }
    return 0;
}

static int on_end(void *context, const struct trace_location *location)
{
    struct lanes *lanes = context;
    for (size_t depth = 0; depth < MOST_DEPTH; depth++)
        write_last(lanes, depth);
    if (lanes->thread.location)
        *array_push(&lanes->threads) = lanes->thread;
    lanes->thread = (struct lane_thread){0};
    strings_free(&lanes->untraced);
    return 0;
}

static bool can_have_calls(void *context, const struct trace_location *location)
{
    const struct lanes *lanes = context;
    return location->is_thread || lanes->summary->foreign;
}

static void write_labels(struct json_writer *json, const struct lanes *lanes)
{
    json_write_integer(json, "count", lanes->threads.count);
    json_begin_array(json, "names");
    array_for_each (name, &lanes->names)
        json_write_text(json, NULL, *name);
    json_end_array(json);
    json_begin_array(json, "threads");
    for (size_t i = 0; i < lanes->threads.count && i < MOST_THREADS; i++) {
        const struct lane_thread *thread = &lanes->threads.items[i];
        json_begin_object(json, NULL);
        json_write_text(json, "name", thread->location->name);
        json_write_known(json, "tid", thread->location->tid);
        json_write_text(json, "partial", thread->lacks_calls ? "some calls are not drawn" : NULL);
        json_end_object(json);
    }
    json_end_array(json);
}

int html_lanes(struct json_writer *json, const struct summary *summary,
               struct trace_progress progress)
{
    CLEANUP(trace_close) struct trace *trace = NULL;
    int error = trace_open(summary->path, &trace);
    if (error)
        return error;
    AUTO_FREE ptrdiff_t *name_of = xcalloc(trace->regions.count, sizeof *name_of);
    struct lanes lanes = {.summary = summary,
                          .json = json,
                          .slot_ns = (summary->to - summary->from) / SLOTS + 1,
                          .name_of = name_of};
    json_begin_object(json, "lanes");
    json_begin_array(json, "spans");
    error = trace_read(trace, &(struct trace_visitor){.context = &lanes,
                                                      .wants = can_have_calls,
                                                      .begin_location = on_begin,
                                                      .enter = on_enter,
                                                      .leave = on_leave,
                                                      .end_location = on_end,
                                                      .progress = progress});
    json_end_array(json);
    write_labels(json, &lanes);
    json_end_object(json);
    strings_free(&lanes.untraced);
    free(lanes.entered.items);
    free(lanes.names.items);
    free(lanes.threads.items);
    return error;
}
