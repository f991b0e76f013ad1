/* Which samples lie in the region that was asked for, and in which region each lies. */
#include "analysis/profile/profile_builder.h"

#include "analysis/regions/call_tree.h"

static void add_call(struct region_ranges *region, const struct call *call)
{
    for (; region->outermost.count; region->outermost.count--) {
        struct nested_call *inner =
            &region->calls.items[region->outermost.items[region->outermost.count - 1]];
        if (inner->range.begin < call->begin)
            break;
        inner->outer = region->calls.count;
    }
    *array_push(&region->outermost) = region->calls.count;
    *array_push(&region->calls) =
        (struct nested_call){.range = {.begin = call->begin, .end = call->end}, .node = call->node};
}

static void add_range(void *context, const struct call *call)
{
    struct profile_builder *builder = context;
    struct region_ranges *region = &builder->regions.items[builder->regions.count - 1];
    if (builder->profile->options.breakdown)
        add_call(region, call);
    if (!builder->summary->options->region || !call_node_opens_focus(call->node))
        return;
    builder->profile->region_is_partial |= call->node->summary->untraced > 0;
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
        if (region->ranges.count + region->calls.count > 0 &&
            (applies || region->thread->has_children))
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

const struct call_node *region_ranges_innermost(const struct region_ranges *region, uint64_t time)
{
    const struct nested_call *calls = region->calls.items;
    size_t low = 0, high = region->calls.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (calls[middle].range.end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == region->calls.count)
        return NULL;
    const struct nested_call *call = &calls[low];
    while (call->range.begin > time && call->outer)
        call = &calls[call->outer];
    return call->range.begin <= time ? call->node : NULL;
}

void region_ranges_drop(struct profile_builder *builder)
{
    array_for_each (region, &builder->regions) {
        free(region->ranges.items);
        free(region->calls.items);
        free(region->outermost.items);
    }
    free(builder->regions.items);
    builder->regions.items = NULL;
    builder->regions.count = 0;
}
