/* The pass over the records: a run at a time, and in it a location at a time. */
#include <inttypes.h>
#include <sys/param.h>

#include "analysis/measure.h"
#include "analysis/regions/call_tree.h"

struct measuring {
    struct summary_builder *builder;
    struct thread_totals thread_totals;

    struct part *part;
    struct sum *sums; /* of the part, for each measured metric */
    struct run_energy energy;

    const struct trace_location *location;
    ARRAY(struct tally) tallies; /* as location.series */
    bool has_records;
    uint64_t first, last, last_sample;
    bool walks; /* its calls are taken from its records */
    struct call_walk walk;
};

static size_t metric_of(const struct measuring *pass, const struct trace_series *series)
{
    return pass->builder->metric_of[series->metric->index];
}

static struct grid *join_grid(struct measuring *pass, const struct trace_series *series)
{
    struct summary_builder *builder = pass->builder;
    size_t index = metric_of(pass, series);
    struct running_metric *running = &builder->running[index];
    struct metric_summary *metric = &builder->summary->metrics.items[index];
    enum scope width = series_width(series);
    if (width < running->width)
        return NULL;
    if (width > running->width || !running->has_series) {
        array_for_each (tally, &pass->tallies)
            if (tally->grid == running->grid)
                tally->grid = NULL;
        free(running->grid);
        running->grid = builder->buckets ? grid_new(&builder->span, builder->buckets) : NULL;
        running->has_series = true;
        running->width = width;
        metric->scope = series->scope;
        metric->energy = series->energy;
        metric->plugin = builder_keep(builder, series->source);
    }
    builder->roles_differ |= series->energy != metric->energy;
    if (running->grid)
        grid_join(running->grid);
    return running->grid;
}

static void start_tallies(struct measuring *pass)
{
    while (pass->tallies.count < pass->location->series.count) {
        const struct trace_series *series = pass->location->series.items[pass->tallies.count];
        struct grid *grid = join_grid(pass, series);
        struct tally *tally = array_push(&pass->tallies);
        tally_start(tally, series, &pass->builder->span, pass->builder->summary->foreign);
        tally->grid = grid;
        tally->interval_ns = pass->builder->summary->interval_ns;
        if (series->energy != ENERGY_NONE)
            tally->power = xcalloc(1, sizeof *tally->power);
    }
}

static void note_time(struct measuring *pass, uint64_t time)
{
    if (!pass->has_records)
        pass->first = time;
    pass->has_records = true;
    pass->last = time;
}

static int on_sample(void *context, const struct trace_sample *sample)
{
    struct measuring *pass = context;
    note_time(pass, sample->time);
    pass->last_sample = sample->time;
    if (pass->tallies.count < pass->location->series.count)
        start_tallies(pass);
    for (size_t i = 0; i < sample->count; i++)
        tally_add(&pass->tallies.items[sample->series[i]->slot], sample->time, sample->values[i],
                  sample->restart);
    return 0;
}

static int on_enter(void *context, const struct trace_boundary *boundary)
{
    struct measuring *pass = context;
    note_time(pass, boundary->time);
    return pass->walks ? call_walk_enter(&pass->walk, boundary) : 0;
}

static int on_leave(void *context, const struct trace_boundary *boundary)
{
    struct measuring *pass = context;
    note_time(pass, boundary->time);
    return pass->walks ? call_walk_leave(&pass->walk, boundary) : 0;
}

/* A counter that was read at a boundary is a sample of the thread with the boundary's time. */
static size_t read_at_boundary(void *context, uint64_t time, double values[CALL_WALK_READINGS])
{
    const struct measuring *pass = context;
    size_t count = time == pass->last_sample ? MIN(pass->tallies.count, CALL_WALK_READINGS) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct tally *tally = &pass->tallies.items[i];
        bool was_read = tally->has_sample && tally->time == time &&
                        tally->series->thread == pass->location &&
                        tally->metric->mode == MODE_ACCUMULATED;
        values[i] = was_read ? value_as_double(tally->metric->type, tally->value) : NAN;
    }
    return count;
}

static void count_call(void *context, const struct call *call)
{
    struct measuring *pass = context;
    uint64_t ns = call->end - call->begin;
    call_tree_count(pass->builder->tree, call->node,
                    &(struct calls){1, ns, ns, ns, call->continues});
    call->node->summary->open |= call->open;
    for (size_t i = 0; i < call->readings; i++) {
        const struct tally *tally = &pass->tallies.items[i];
        if (!(call->moved[i] >= 0))
            continue;
        struct cost *cost = call_node_cost(call->node, metric_of(pass, tally->series));
        cost->exact += call->moved[i] * tally->factor;
        cost->exact_calls++;
    }
}

static int on_begin(void *context, const struct trace_location *location)
{
    struct measuring *pass = context;
    pass->location = location;
    pass->has_records = false;
    start_tallies(pass);
    /* The stored tree is of the whole run, and a thread that crashed may have none. */
    pass->walks = location->calls.count == 0 || pass->builder->summary->windowed;
    return stored_calls_read(pass->builder, location, !pass->walks);
}

static void finish_tally(struct measuring *pass, struct tally *tally)
{
    const struct trace_series *series = tally->series;
    struct sum sum = tally_finish(tally);
    if (pass->part->recovered && !sum.quality.partial)
        sum.quality.partial = "the recording stopped before the run ended";
    quality_keep_reasons(&pass->builder->summary->texts, &sum.quality);
    sum_add_widest(&pass->sums[metric_of(pass, series)], &sum);
    thread_totals_add_series(&pass->thread_totals, series, metric_of(pass, series), &sum);
    run_energy_add(&pass->energy, tally, &sum);
}

static void drop_tallies(struct measuring *pass)
{
    array_for_each (tally, &pass->tallies)
        free(tally->power);
    pass->tallies.count = 0;
}

static const char *thread_label(struct measuring *pass, const struct trace_location *thread)
{
    struct texts **texts = &pass->builder->summary->texts;
    if (thread->tid < 0)
        return texts_format(texts, "%s of %s", thread->name,
                            thread->process ? thread->process->name : thread->host);
    if (pass->builder->is_job)
        return texts_format(texts, "thread %" PRId64 " of %s", thread->tid, pass->part->label);
    return texts_format(texts, "thread %" PRId64, thread->tid);
}

static int on_end(void *context, const struct trace_location *location)
{
    struct measuring *pass = context;
    struct call_tree *tree = pass->builder->tree;
    if (tree->in_thread.count) {
        struct region_thread thread = {.location = location};
        array_for_each (node, &tree->in_thread)
            thread.has_children |= (*node)->has_children;
        *array_push(&pass->part->region_threads) = thread;
        call_tree_end_thread(tree, thread_label(pass, location), pass->part->pair_ns);
    }
    if (location->is_thread && pass->has_records)
        thread_totals_add_thread(&pass->thread_totals, location, pass->first, pass->last);
    array_for_each (tally, &pass->tallies)
        finish_tally(pass, tally);
    drop_tallies(pass);
    return 0;
}

static void on_progress(void *context, double done)
{
    const struct measuring *pass = context;
    const struct summary_builder *builder = pass->builder;
    double parts_done = (double)(pass->part - builder->parts.items) + done;
    builder_progress(builder, parts_done / (double)builder->parts.count, 0);
}

static int measure_part(struct measuring *pass)
{
    struct trace_visitor visitor = {
        .context = pass,
        .begin_location = on_begin,
        .sample = on_sample,
        .enter = on_enter,
        .leave = on_leave,
        .end_location = on_end,
        .wants_attributes = pass->builder->summary->windowed,
        .progress = {on_progress, pass},
    };
    int error = trace_read_some(pass->builder->trace, pass->part->locations.items,
                                pass->part->locations.count, &visitor);
    run_energy_finish(&pass->energy, pass->builder, pass->sums);
    if (error)
        return error;
    pass->builder->summary->records += pass->builder->trace->records_read;
    totals_add_run(pass->builder, pass->part, pass->sums);
    thread_totals_end_run(&pass->thread_totals, pass->part);
    call_tree_end_run(pass->builder->tree, pass->part->label);
    return 0;
}

int measure(struct summary_builder *builder)
{
    struct measuring pass = {
        .builder = builder,
        .sums = xcalloc(builder->measured, sizeof *pass.sums),
        .walk = {.builder = builder,
                 .grows = true,
                 .context = &pass,
                 .read = read_at_boundary,
                 .finish = count_call},
    };
    thread_totals_start(&pass.thread_totals, builder);
    int error = 0;
    for (size_t i = 0; i < builder->parts.count && !error; i++) {
        pass.part = &builder->parts.items[i];
        error = measure_part(&pass);
    }
    totals_finish(builder);
    if (pass.walk.was_too_deep)
        builder_problem(builder, METRIHOST_NOTE, "regions",
                        texts_format(&builder->summary->texts,
                                     "calls more than %d deep count as part of their callers",
                                     CALL_WALK_DEEPEST),
                        NULL);
    array_for_each (warning, &builder->trace->warnings)
        builder_problem(builder, METRIHOST_WARNING, "trace", *warning, NULL);
    drop_tallies(&pass);
    thread_totals_free(&pass.thread_totals);
    free(pass.walk.frames);
    free(pass.tallies.items);
    free(pass.sums);
    return error;
}
