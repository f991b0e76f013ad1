/* The calls of regions. Where there are too many for a page, close ones are joined. */
#include "report/html_data.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/hash.h"

enum { MOST_LANES = 4000, MOST_SPANS = 16000, NO_ROW = -1, NOT_SHOWN = -2 };

/* One call, or several that lie within a slot. */
struct lane_span {
    uint64_t from, to, calls, ns;
};

/* The calls of one region in one thread. */
struct region_lane {
    const struct trace_location *thread;
    ptrdiff_t row; /* among the regions that are shown */
    ARRAY(struct lane_span) spans;
};

struct lane_place {
    struct lane_key {
        ptrdiff_t outer_row;
        const struct trace_region *region;
    } key;
    bool is_found;
    ptrdiff_t row;
    UT_hash_handle hh;
};

struct entered_call {
    ptrdiff_t row;
    uint64_t from;
};

struct lanes {
    const struct summary *shown;
    ARRAY(struct region_lane) list;
    size_t spans;
    uint64_t slot_ns;
    bool is_cut;
    struct lane_place *places;
    size_t *lane_of; /* by row: its latest lane, plus 1 */
    ARRAY(struct entered_call) entered;
};

static ptrdiff_t find_row(struct lanes *lanes, struct lane_key key)
{
    struct lane_place *place;
    HASH_FIND_OR_ADD(lanes->places, key, key, place); // NOLINT: the key is whole
    if (place->is_found)
        return place->row;
    place->is_found = true;
    place->row = NOT_SHOWN;
    struct region_summary *const *regions = lanes->shown->regions.items;
    const struct region_summary *outer = key.outer_row == NO_ROW ? NULL : regions[key.outer_row];
    for (size_t i = 0; i < lanes->shown->regions.count; i++)
        if (regions[i]->parent == outer && strcmp(regions[i]->name, key.region->name) == 0)
            place->row = (ptrdiff_t)i;
    return place->row;
}

static int on_enter(void *context, const struct trace_boundary *boundary)
{
    struct lanes *lanes = context;
    size_t depth = lanes->entered.count;
    ptrdiff_t row = depth ? lanes->entered.items[depth - 1].row : NO_ROW;
    if (row != NOT_SHOWN)
        row = find_row(lanes, (struct lane_key){.outer_row = row, .region = boundary->region});
    *array_push(&lanes->entered) = (struct entered_call){.row = row, .from = boundary->time};
    return 0;
}

static bool join(const struct lanes *lanes, struct lane_span *last, const struct lane_span *next)
{
    if (next->to - last->from >= lanes->slot_ns)
        return false;
    last->to = next->to;
    last->calls += next->calls;
    last->ns += next->ns;
    return true;
}

static void widen_slots(struct lanes *lanes)
{
    lanes->slot_ns = MAX(2 * lanes->slot_ns, (lanes->shown->to - lanes->shown->from) / 65536 + 1);
    lanes->spans = 0;
    array_for_each (lane, &lanes->list) {
        struct lane_span *spans = lane->spans.items;
        size_t last = 0;
        for (size_t i = 1; i < lane->spans.count; i++)
            if (!join(lanes, &spans[last], &spans[i]))
                spans[++last] = spans[i];
        lanes->spans += lane->spans.count = last + 1;
    }
}

/* NULL if there is no room for another. */
static struct region_lane *find_lane(struct lanes *lanes, const struct trace_location *thread,
                                     ptrdiff_t row)
{
    size_t *place = &lanes->lane_of[row];
    if (!*place || lanes->list.items[*place - 1].thread != thread) {
        lanes->is_cut |= lanes->list.count == MOST_LANES;
        if (lanes->is_cut)
            return NULL;
        *array_push(&lanes->list) = (struct region_lane){.thread = thread, .row = row};
        *place = lanes->list.count;
    }
    return &lanes->list.items[*place - 1];
}

static int on_leave(void *context, const struct trace_boundary *boundary)
{
    struct lanes *lanes = context;
    const struct summary *shown = lanes->shown;
    struct entered_call call = lanes->entered.items[--lanes->entered.count];
    uint64_t end = boundary->time;
    if (boundary->ending == NEVER_ENDED)
        end = MAX(boundary->location->run->ended, call.from);
    if (call.row == NOT_SHOWN || end < shown->from || call.from > shown->to)
        return 0;
    struct region_lane *lane = find_lane(lanes, boundary->location, call.row);
    if (!lane)
        return 0;
    struct lane_span next = {
        .from = MAX(call.from, shown->from), .to = MIN(end, shown->to), .calls = 1};
    next.ns = next.to - next.from;
    if (lane->spans.count && join(lanes, array_last(&lane->spans), &next))
        return 0;
    *array_push(&lane->spans) = next;
    for (lanes->spans++; lanes->spans > MOST_SPANS;)
        widen_slots(lanes);
    return 0;
}

static bool can_have_calls(void *context, const struct trace_location *location)
{
    const struct lanes *lanes = context;
    return !lanes->is_cut && (location->is_thread || lanes->shown->foreign);
}

/* The row, then for each span the gap before it, its length, its calls and their nanoseconds. */
static void write_lane(struct json_writer *json, const struct lanes *lanes,
                       const struct region_lane *lane)
{
    json_begin_array(json, NULL);
    json_write_integer(json, NULL, lane->row);
    uint64_t before = lanes->shown->from;
    array_for_each (span, &lane->spans) {
        json_write_integer(json, NULL, (int64_t)(span->from - before));
        json_write_integer(json, NULL, span->to - span->from);
        json_write_integer(json, NULL, span->calls);
        json_write_integer(json, NULL, span->ns);
        before = span->to;
    }
    json_end_array(json);
}

static void write_lanes(struct json_writer *json, const struct lanes *lanes)
{
    json_begin_object(json, "lanes");
    json_write_bool(json, "cut", lanes->is_cut);
    json_write_integer(json, "slot_ns", lanes->slot_ns);
    json_begin_array(json, "threads");
    for (size_t i = 0; i < lanes->list.count;) {
        const struct trace_location *thread = lanes->list.items[i].thread;
        json_begin_object(json, NULL);
        html_write_cut(json, "name", thread->name);
        json_write_known(json, "tid", thread->tid);
        json_write_known(json, "pid", thread->process ? thread->process->pid : -1);
        json_write_known(json, "rank", facts_number(&thread->run->facts, FACT_JOB_RANK, -1));
        json_begin_array(json, "lanes");
        for (; i < lanes->list.count && lanes->list.items[i].thread == thread; i++)
            write_lane(json, lanes, &lanes->list.items[i]);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

int html_region_calls(struct json_writer *json, const struct summary *shown, struct trace *trace,
                      struct trace_progress progress)
{
    if (shown->regions.count == 0)
        return 0;
    AUTO_FREE size_t *lane_of = xcalloc(shown->regions.count, sizeof *lane_of);
    struct lanes lanes = {.shown = shown, .lane_of = lane_of};
    int error = trace_read(trace, &(struct trace_visitor){.context = &lanes,
                                                          .wants = can_have_calls,
                                                          .enter = on_enter,
                                                          .leave = on_leave,
                                                          .progress = progress});
    write_lanes(json, &lanes);
    array_for_each (lane, &lanes.list)
        free(lane->spans.items);
    free(lanes.list.items);
    free(lanes.entered.items);
    HASH_FREE(lanes.places, free);
    return error;
}
