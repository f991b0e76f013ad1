#include "analysis/profile/profile_builder.h"

#include <sys/param.h>

#include "analysis/regions/call_tree.h"

enum { MOST_SLICE_CELLS = 1 << 16, MOST_SHIFT = 4 };

struct breakdown_place {
    struct breakdown_cell cell;
    uint64_t last_added; /* the number of the sample */
    UT_hash_handle hh;
};

static struct breakdown_place *find_place(struct profile_builder *builder, enum breakdown_axis axis,
                                          struct breakdown_key key)
{
    struct breakdown_place *place;
    HASH_FIND_OR_ADD(builder->places[axis], cell.key, key, place); // NOLINT: the key is whole
    return place;
}

/* Two threads can both be in the region that a sample belongs to. It counts once. */
static void add_to_cell(struct profile_builder *builder, enum breakdown_axis axis,
                        struct breakdown_key key, const struct profile_cost *cost)
{
    struct breakdown_place *place = find_place(builder, axis, key);
    if (place->last_added == builder->counted)
        return;
    place->last_added = builder->counted;
    place->cell.samples++;
    place->cell.seconds += cost->seconds;
    place->cell.joules += cost->joules;
}

static void widen_slices(struct profile_builder *builder)
{
    struct breakdown_place *narrow = builder->places[BY_SLICE];
    builder->places[BY_SLICE] = NULL;
    builder->profile->breakdown.slice_shift++;
    for (const struct breakdown_place *place = narrow; place; place = place->hh.next) {
        struct breakdown_key key = {.node = place->cell.key.node,
                                    .slice = place->cell.key.slice / 2};
        struct breakdown_cell *cell = &find_place(builder, BY_SLICE, key)->cell;
        cell->samples += place->cell.samples;
        cell->seconds += place->cell.seconds;
        cell->joules += place->cell.joules;
    }
    HASH_FREE(narrow, free);
}

static void add_activity(struct profile_builder *builder, struct profiled_thread *thread,
                         uint32_t slice, double seconds)
{
    struct profile_breakdown *breakdown = &builder->profile->breakdown;
    if (!thread->activity) {
        *array_push(&breakdown->threads) = (struct thread_activity){
            .rank = thread->rank, .pid = thread->thread->pid, .tid = thread->thread->tid};
        thread->activity = breakdown->threads.count;
    }
    struct thread_activity *activity = &breakdown->threads.items[thread->activity - 1];
    if (!activity->slices.count || array_last(&activity->slices)->slice != slice) {
        array_push(&activity->slices)->slice = slice;
        activity->name = builder_keep(builder->summary, thread->thread->name);
    }
    array_last(&activity->slices)->seconds += (float)seconds;
}

void breakdown_count(struct profile_builder *builder, struct profiled_thread *thread,
                     const struct tree_node *node, uint64_t time, const struct profile_cost *cost)
{
    const struct span *span = &builder->summary->span;
    double share =
        (double)(span_clamp(span, time) - span->from) / (double)MAX(span->to - span->from, 1);
    uint32_t slice = MIN((uint32_t)(share * BREAKDOWN_SLICES), BREAKDOWN_SLICES - 1);
    const struct profile_node *call = &node->public;
    builder->counted++;
    unsigned shift = builder->profile->breakdown.slice_shift;
    add_to_cell(builder, BY_SLICE, (struct breakdown_key){.node = call, .slice = slice >> shift},
                cost);
    if (shift < MOST_SHIFT && HASH_COUNT(builder->places[BY_SLICE]) > MOST_SLICE_CELLS)
        widen_slices(builder);
    add_to_cell(
        builder, BY_PROCESS,
        (struct breakdown_key){.node = call, .rank = thread->rank, .pid = thread->thread->pid},
        cost);
    array_for_each (ranges, &thread->regions)
        for (const struct call_node *at = region_ranges_innermost(*ranges, time); at && at->summary;
             at = at->key.parent)
            add_to_cell(builder, BY_REGION,
                        (struct breakdown_key){.node = call, .region = at->summary}, cost);

    const struct stack_meaning *meaning = &node->meaning;
    bool in_barrier = meaning->in_team &&
                      (meaning->runtime == RUNTIME_WAITING || meaning->runtime == RUNTIME_YIELDING);
    add_activity(builder, thread, slice, meaning->mpi_call || in_barrier ? 0 : cost->seconds);
}

void breakdown_finish(struct profile_builder *builder)
{
    for (size_t axis = 0; axis < BREAKDOWN_AXES; axis++) {
        for (struct breakdown_place *place = builder->places[axis]; place; place = place->hh.next)
            *array_push(&builder->profile->breakdown.cells[axis]) = place->cell;
        HASH_FREE(builder->places[axis], free);
    }
}

void breakdown_free(struct profile_breakdown *breakdown)
{
    for (size_t axis = 0; axis < BREAKDOWN_AXES; axis++)
        free(breakdown->cells[axis].items);
    array_for_each (thread, &breakdown->threads)
        free(thread->slices.items);
    free(breakdown->threads.items);
}
