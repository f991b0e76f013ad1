/* Which samples lie in the region that was asked for. */
#include "analysis/profile/profile_builder.h"

#include "analysis/regions/call_tree.h"

static void add_range(void *context, const struct call *call)
{
    struct profile_builder *builder = context;
    if (!call_node_opens_focus(call->node))
        return;
    builder->profile->region_is_partial |= call->node->summary->untraced > 0;
    struct region_ranges *region = &builder->regions.items[builder->regions.count - 1];
    *array_push(&region->ranges) = (struct time_range){.begin = call->begin, .end = call->end};
}

int region_ranges_read(struct profile_builder *builder)
{
    struct summary_builder *summary = builder->summary;
    struct call_walk walk = {.tree = summary->tree,
                             .names = summary->region_names,
                             .span = summary->span,
                             .context = builder,
                             .finish = add_range};
    struct trace_visitor visitor = {
        .context = &walk, .enter = call_walk_enter, .leave = call_walk_leave};
    int error = 0;
    for (size_t i = 0; i < builder->part->region_threads.count && !error; i++) {
        const struct region_thread *thread = &builder->part->region_threads.items[i];
        array_push(&builder->regions)->thread = thread;
        error = trace_read_some(summary->trace, &thread->location, 1, &visitor);
    }
    free(walk.frames);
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
        if (region->ranges.count && (applies || region->thread->has_children))
            *array_push(&thread->regions) = region;
    }
}

static int compare_with_range(const void *time, const void *item)
{
    const struct time_range *range = item;
    return (*(const uint64_t *)time >= range->end) - (*(const uint64_t *)time < range->begin);
}

bool region_ranges_hold(const struct profiled_thread *thread, uint64_t time)
{
    array_for_each (region, &thread->regions)
        if (bsearch(&time, (*region)->ranges.items, (*region)->ranges.count,
                    sizeof(struct time_range), compare_with_range))
            return true;
    return false;
}

void region_ranges_drop(struct profile_builder *builder)
{
    array_for_each (region, &builder->regions)
        free(region->ranges.items);
    free(builder->regions.items);
    builder->regions.items = NULL;
    builder->regions.count = 0;
}
