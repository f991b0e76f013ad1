#include "analysis/regions/call_tree.h"
#include "common/call_table.h"

struct call_frame {
    struct call_node *node; /* NULL if the tree has none */
    uint64_t begin;
    bool continues;
    size_t readings;
    double values[CALL_WALK_READINGS];
};

static size_t read_at(const struct call_walk *walk, uint64_t time, double *values)
{
    return walk->read ? walk->read(walk->context, span_cut(&walk->builder->span, time), values) : 0;
}

static bool is_continuation(const struct trace_boundary *enter)
{
    for (size_t i = 0; i < enter->attribute_count; i++)
        if (strcmp(enter->attributes[i].name, CALL_CONTINUES_ATTRIBUTE) == 0)
            return true;
    return false;
}

int call_walk_enter(void *context, const struct trace_boundary *boundary)
{
    struct call_walk *walk = context;
    if (walk->depth == CALL_WALK_DEEPEST) {
        walk->too_deep++;
        walk->was_too_deep = true;
        return 0;
    }
    if (walk->depth == walk->room) {
        walk->room = walk->room ? 2 * walk->room : 8;
        walk->frames = xreallocarray(walk->frames, walk->room, sizeof *walk->frames);
    }
    struct call_tree *tree = walk->builder->tree;
    struct call_node *parent = walk->depth ? walk->frames[walk->depth - 1].node : &tree->top;
    struct call_frame *frame = &walk->frames[walk->depth++];
    const char *name = walk->builder->region_names[boundary->region->index];
    if (walk->grows)
        frame->node = call_tree_child(tree, parent, name);
    else
        frame->node = parent ? call_tree_find(tree, parent, name) : NULL;
    frame->begin = boundary->time;
    frame->continues = is_continuation(boundary);
    frame->readings = read_at(walk, frame->begin, frame->values);
    return 0;
}

static void pop(struct call_walk *walk, uint64_t time, bool open)
{
    const struct call_frame *frame = &walk->frames[--walk->depth];
    double moved[CALL_WALK_READINGS];
    struct call call = {.node = frame->node,
                        .begin = span_cut(&walk->builder->span, frame->begin),
                        .end = span_cut(&walk->builder->span, time),
                        .open = open,
                        .continues = frame->continues,
                        .moved = moved};
    bool is_outside = call.begin == call.end && !span_holds(&walk->builder->span, frame->begin);
    if (!frame->node || is_outside)
        return;
    if (frame->readings)
        call.readings = read_at(walk, time, moved);
    if (call.readings > frame->readings)
        call.readings = frame->readings;
    for (size_t i = 0; i < call.readings; i++)
        moved[i] -= frame->values[i];
    walk->finish(walk->context, &call);
}

int call_walk_leave(void *context, const struct trace_boundary *boundary)
{
    struct call_walk *walk = context;
    if (walk->too_deep)
        walk->too_deep--;
    else
        pop(walk, boundary->time, boundary->ending != ENDED_BY_LEAVE);
    return 0;
}

int call_walk_thread(const struct summary_builder *builder, const struct trace_location *thread,
                     void (*finish)(void *context, const struct call *call), void *context,
                     struct trace_progress progress)
{
    struct call_walk walk = {.builder = builder, .context = context, .finish = finish};
    struct trace_visitor visitor = {
        .context = &walk, .enter = call_walk_enter, .leave = call_walk_leave, .progress = progress};
    int error = trace_read_some(builder->trace, &thread, 1, &visitor);
    free(walk.frames);
    return error;
}
