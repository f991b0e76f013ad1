#include "trace/convert/layout.h"

#include "base/hash.h"
#include "common/clock.h"

/* Two sources see a thread's end at slightly different times; ids come round far more slowly. */
#define REUSE_GAP_NS (20 * NS_PER_MS)

struct task_id {
    pid_t pid;
    pid_t tid;
    int32_t is_process; /* not a special tid, since the target may send any */
};

/* The latest thread or process to bear an id. */
struct placed_task {
    struct task_id id;
    bool is_placed;
    size_t index; /* of its location or process */
    uint64_t gone;
    UT_hash_handle hh;
};

struct planner {
    struct layout layout;
    struct placed_task *tasks;
};

/* Sets `is_new` for an id that is unknown, or whose bearer was gone at `time`. */
static struct placed_task *find_task(struct planner *planner, struct task_id id, uint64_t time,
                                     bool *is_new)
{
    struct placed_task *task;
    HASH_FIND_OR_ADD(planner->tasks, id, id, task); // NOLINT: the analyzer misreads the hash
    *is_new = !task->is_placed || (task->gone && time > task->gone + REUSE_GAP_NS);
    task->is_placed = true;
    if (*is_new)
        task->gone = 0;
    return task;
}

static uint32_t place_in_process(struct planner *planner, const struct recorded_stream *stream)
{
    /* A process can outlive its first thread, so only another first thread shows a new one. */
    bool leads = stream->scope == SCOPE_PROCESS || stream->tid == stream->pid;
    bool is_new;
    struct placed_task *task = find_task(planner, (struct task_id){stream->pid, .is_process = true},
                                         leads ? stream->begin : 0, &is_new);
    if (is_new) {
        task->index = planner->layout.processes.count;
        array_push(&planner->layout.processes)->pid = stream->pid;
    }
    struct layout_process *process = &planner->layout.processes.items[task->index];
    if (stream->name && (leads || !process->name))
        process->name = stream->name;
    if (leads && stream->thread_gone)
        task->gone = stream->end;
    return (uint32_t)task->index + 1;
}

/* A metric can be read both from outside and at the boundaries of regions; one series must do. */
static void shadow_repeats(const struct layout_location *location, struct recorded_stream *stream)
{
    array_for_each (each, &location->streams) {
        const struct recorded_stream *earlier = *each;
        for (size_t i = 0; earlier->lane->latest > stream->begin && i < earlier->column_count; i++)
            for (size_t j = 0; j < stream->column_count; j++)
                stream->columns[j].is_shadowed |=
                    stream->columns[j].metric == earlier->columns[i].metric &&
                    !earlier->columns[i].is_shadowed;
    }
}

static void place(struct planner *planner, struct recorded_stream *stream)
{
    struct layout *layout = &planner->layout;
    size_t index = layout->locations.count;
    if (stream->scope == SCOPE_THREAD) {
        bool is_new;
        struct placed_task *task =
            find_task(planner, (struct task_id){stream->pid, stream->tid}, stream->begin, &is_new);
        index = task->index = is_new ? index : task->index;
        if (stream->thread_gone)
            task->gone = stream->end;
    }
    struct layout_location *location = index == layout->locations.count
                                           ? array_push(&layout->locations)
                                           : &layout->locations.items[index];
    shadow_repeats(location, stream);
    *array_push(&location->streams) = stream;
    location->scope = stream->scope;
    if (stream->scope <= SCOPE_PROCESS)
        location->process_group = place_in_process(planner, stream);
    location->has_stacks = stream->has_stacks;
    if (stream->scope != SCOPE_THREAD && !stream->has_stacks)
        location->name = stream->column_count ? stream->columns->metric->origin.source : NULL;
    else if (stream->name)
        location->name = stream->name;
}

/* The wide scopes as they were defined, then threads and processes as they began, then stacks. */
static int in_location_order(const void *left, const void *right)
{
    const struct recorded_stream *a = *(struct recorded_stream *const *)left;
    const struct recorded_stream *b = *(struct recorded_stream *const *)right;
    if (a->has_stacks != b->has_stacks)
        return a->has_stacks - b->has_stacks;
    uint64_t a_time = a->scope <= SCOPE_PROCESS ? a->begin : 0;
    uint64_t b_time = b->scope <= SCOPE_PROCESS ? b->begin : 0;
    if (a_time != b_time)
        return a_time < b_time ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

struct layout layout_plan(const struct recording *recording)
{
    size_t count = recording->streams.count;
    AUTO_FREE struct recorded_stream **streams = xcalloc(count, sizeof *streams);
    for (size_t i = 0; i < count; i++)
        streams[i] = recording->streams.items[i];
    qsort(streams, count, sizeof *streams, in_location_order);

    struct planner planner = {0};
    for (size_t i = 0; i < count; i++)
        place(&planner, streams[i]);
    if (count == 0) /* readers reject an archive with no location */
        array_push(&planner.layout.locations)->scope = SCOPE_RUN;

    HASH_FREE(planner.tasks, free);
    return planner.layout;
}

void layout_free(struct layout *layout)
{
    array_for_each (location, &layout->locations)
        free(location->streams.items);
    array_for_each (listed, &layout->short_threads)
        free(listed->thread.totals);
    free(layout->short_threads.items);
    free(layout->locations.items);
    free(layout->processes.items);
}
