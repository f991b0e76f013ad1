/* Pairs Enter and Leave records into nested calls. */
#include "trace/read/reader_internal.h"

/* How many open calls a Leave can end. Unbounded, stray Leaves would take quadratic time. */
enum { MOST_ENDED = 1024 };

int pairing_enter(struct pairing *pairing, const struct trace_boundary *enter)
{
    if (pairing->depth == pairing->room) {
        pairing->room = 2 * pairing->room + 8;
        pairing->open = xreallocarray(pairing->open, pairing->room, sizeof *pairing->open);
    }
    pairing->open[pairing->depth++] = enter->region;
    const struct trace_visitor *visitor = pairing->visitor;
    return visitor->enter ? visitor->enter(visitor->context, enter) : 0;
}

static int pass_leave(struct pairing *pairing, const struct trace_boundary *leave)
{
    pairing->depth--;
    const struct trace_visitor *visitor = pairing->visitor;
    return visitor->leave ? visitor->leave(visitor->context, leave) : 0;
}

static int unwind_to(struct pairing *pairing, size_t depth, struct trace_boundary made_up)
{
    int error = 0;
    while (pairing->depth > depth && !error) {
        made_up.region = pairing->open[pairing->depth - 1];
        error = pass_leave(pairing, &made_up);
    }
    return error;
}

/* The depth of the call that a Leave ends, from 1; 0 for none. Tools may define a name twice. */
static size_t find_call(const struct pairing *pairing, const struct trace_region *region)
{
    for (size_t depth = pairing->depth; depth > 0 && pairing->depth - depth < MOST_ENDED; depth--) {
        const struct trace_region *open = pairing->open[depth - 1];
        if (open == region || strcmp(open->name, region->name) == 0)
            return depth;
    }
    return 0;
}

int pairing_leave(struct pairing *pairing, const struct trace_boundary *leave)
{
    size_t depth = find_call(pairing, leave->region);
    if (depth == 0) {
        reader_warn(pairing->trace, "such Leaves are passed over",
                    "'%s' is left without being open", leave->region->name);
        return 0;
    }
    if (depth < pairing->depth) {
        reader_warn(pairing->trace, "such calls end with the outer one",
                    "'%s' is left while '%s' is open inside it", leave->region->name,
                    pairing->open[depth]->name);
        int error = unwind_to(pairing, depth,
                              (struct trace_boundary){.time = leave->time,
                                                      .location = leave->location,
                                                      .ending = ENDED_BY_OUTER});
        if (error)
            return error;
    }
    return pass_leave(pairing, leave);
}

int pairing_end(struct pairing *pairing, const struct trace_location *location, uint64_t time)
{
    return unwind_to(
        pairing, 0,
        (struct trace_boundary){.time = time, .location = location, .ending = NEVER_ENDED});
}
