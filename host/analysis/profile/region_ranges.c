/* Which samples lie in the region that was asked for, and in which region each lies. */
#include "analysis/profile/profile_builder.h"

#include "analysis/regions/call_tree.h"

static void add_call(void *context, const struct call *call)
{
    struct profile_builder *builder = context;
    bool is_asked_for = builder->summary->options->region && call_node_opens_focus(call->node);
    if (!is_asked_for && !builder->profile->options.breakdown)
        return;
    builder->profile->region_is_partial |= is_asked_for && call->node->summary->untraced;
    struct region_ranges *region = array_last(&builder->regions);
    for (; region->outermost.count; region->outermost.count--) {
        struct nested_call *inner = &region->calls.items[*array_last(&region->outermost)];
        if (inner->begin < call->begin)
            break;
        inner->outer = region->calls.count;
    }
    *array_push(&region->outermost) = region->calls.count;
    *array_push(&region->calls) =
        (struct nested_call){.begin = call->begin, .end = call->end, .node = call->node};
}

int region_ranges_read(struct profile_builder *builder)
{
    int error = 0;
    for (size_t i = 0; i < builder->part->region_threads.count && !error; i++) {
        const struct region_thread *thread = &builder->part->region_threads.items[i];
        array_push(&builder->regions)->thread = thread;
        error = call_walk_thread(builder->summary, thread->location, add_call, builder,
                                 (struct trace_progress){0});
    }
    return error;
}

static bool is_same_thread(const struct trace_location *marker,
                           const struct trace_sampled_thread *thread)
{
    return thread->location ? marker == thread->location : marker->tid == thread->tid;
}

static bool is_same_process(const struct trace_location *marker,
                            const struct trace_sampled_thread *thread)
{
    if (thread->location)
        return marker->process == thread->location->process;
    return marker->process && marker->process->pid == thread->pid;
}

/*
 * A thread that marks regions goes by its own. Any other, such as an OpenMP worker, goes by those
 * of its process. A shell's regions hold all that runs meanwhile.
 */
void region_ranges_add_thread(const struct profile_builder *builder, struct profiled_thread *thread)
{
    bool marks = false;
    array_for_each (region, &builder->regions)
        marks |= is_same_thread(region->thread->location, thread->thread);
    array_for_each (region, &builder->regions) {
        const struct trace_location *marker = region->thread->location;
        bool applies = marks ? is_same_thread(marker, thread->thread)
                             : is_same_process(marker, thread->thread);
        if (region->calls.count && (applies || region->thread->has_children))
            *array_push(&thread->regions) = region;
    }
}

bool region_ranges_hold(const struct profiled_thread *thread, uint64_t time)
{
    array_for_each (region, &thread->regions) {
        const struct call_node *node = region_ranges_innermost(*region, time);
        if (node && node->in_focus)
            return true;
    }
    return false;
}

const struct call_node *region_ranges_innermost(const struct region_ranges *region, uint64_t time)
{
    const struct nested_call *calls = region->calls.items;
    size_t ended = array_count_up_to(&region->calls, end, time);
    if (ended == region->calls.count)
        return NULL;
    const struct nested_call *call = &calls[ended];
    while (call->begin > time && call->outer)
        call = &calls[call->outer];
    return call->begin <= time ? call->node : NULL;
}

void region_ranges_drop(struct profile_builder *builder)
{
    array_for_each (region, &builder->regions) {
        free(region->calls.items);
        free(region->outermost.items);
    }
    array_free(&builder->regions);
}
