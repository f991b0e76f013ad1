/* The pass over the records: a run at a time, and in it a location at a time. */
#include <inttypes.h>
#include <sys/param.h>

#include "analysis/call_walk.h"
#include "analysis/stored_calls.h"
#include "analysis/tally.h"
#include "analysis/threads.h"

/* How many of a counter's steps an average must hold, to be off by a tenth at most. */
enum { STEPS_IN_A_PEAK = 10 };

struct pass {
    struct summary_builder *builder;
    struct archive *archive;
    struct thread_totals thread_totals;

    struct part *part;
    struct widest *sums; /* of the part, for each measured metric */
    ARRAY(struct power) domains;
    struct power total_power;
    double coarsest; /* the longest step, in seconds, that shows in the total */

    const struct trace_location *location;
    ARRAY(struct tally) tallies; /* as location.series */
    bool has_records;
    uint64_t first, last, last_sample;
    bool walks; /* its calls are taken from its records */
    struct call_walk walk;
};

static size_t metric_of(const struct pass *pass, const struct trace_series *series)
{
    return pass->archive->metrics[series->metric->index];
}

static struct grid *join_grid(struct pass *pass, const struct trace_series *series)
{
    struct summary_builder *builder = pass->builder;
    size_t index = metric_of(pass, series);
    struct running_metric *running = &builder->running[index];
    struct metric_summary *metric = &builder->summary->metrics.items[index];
    int tier = series_tier(series);
    if (tier < running->tier)
        return NULL;
    if (tier > running->tier) {
        array_for_each (tally, &pass->tallies)
            if (tally->grid == running->grid)
                tally->grid = NULL;
        grid_free(running->grid);
        running->grid = builder->buckets ? grid_new(&builder->span, builder->buckets) : NULL;
        running->tier = tier;
        metric->scope = series->scope;
        metric->energy = series->energy;
        metric->plugin = builder_keep(builder, series->source);
        metric->source = metric->plugin; /* OLD */
    }
    if (running->grid)
        grid_join(running->grid);
    return running->grid;
}

static void start_tallies(struct pass *pass)
{
    while (pass->tallies.count < pass->location->series.count) {
        const struct trace_series *series = pass->location->series.items[pass->tallies.count];
        struct grid *grid = join_grid(pass, series);
        struct tally *tally = array_push(&pass->tallies);
        tally_start(tally, series, &pass->builder->span, !trace_is_ours(pass->archive->trace));
        tally->grid = grid;
        tally->interval_ns = pass->builder->summary->interval_ns;
        if (series->energy != ENERGY_NONE)
            tally->power = xcalloc(1, sizeof *tally->power);
    }
}

static uint64_t note_time(struct pass *pass, uint64_t time)
{
    pass->last = time + (uint64_t)pass->archive->shift;
    if (!pass->has_records)
        pass->first = pass->last;
    pass->has_records = true;
    return pass->last;
}

static int on_sample(void *context, const struct trace_sample *sample)
{
    struct pass *pass = context;
    uint64_t time = pass->last_sample = note_time(pass, sample->time);
    if (pass->tallies.count < pass->location->series.count)
        start_tallies(pass);
    for (size_t i = 0; i < sample->count; i++)
        tally_add(&pass->tallies.items[sample->series[i]->slot], time, sample->values[i],
                  sample->restart);
    return 0;
}

static int on_enter(void *context, const struct trace_boundary *boundary)
{
    struct pass *pass = context;
    uint64_t time = note_time(pass, boundary->time);
    if (pass->walks)
        call_walk_enter(&pass->walk, time, boundary->region);
    return 0;
}

static int on_leave(void *context, const struct trace_boundary *boundary)
{
    struct pass *pass = context;
    uint64_t time = note_time(pass, boundary->time);
    if (pass->walks)
        call_walk_pop(&pass->walk, time, boundary->ending);
    return 0;
}

/* A counter that was read at a boundary is a sample of the thread with the boundary's time. */
static size_t read_at_boundary(void *context, uint64_t time, double values[CALL_WALK_READINGS])
{
    const struct pass *pass = context;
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
    struct pass *pass = context;
    uint64_t ns = call->end - call->begin;
    call_tree_count(pass->builder->tree, call->node, &(struct calls){1, ns, ns, ns});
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
    struct pass *pass = context;
    pass->location = location;
    pass->has_records = false;
    start_tallies(pass);
    /* The stored tree is of the whole run, and a thread that crashed may have none. */
    pass->walks = location->calls.count == 0 || pass->builder->summary->windowed;
    return stored_calls_read(pass->builder, location, !pass->walks);
}

static void finish_tally(struct pass *pass, struct tally *tally)
{
    const struct trace_series *series = tally->series;
    struct sum sum = tally_finish(tally);
    if (pass->part->recovered && !sum.quality.partial)
        sum.quality.partial = "the recording stopped before the run ended";
    sum.quality.estimate = builder_keep(pass->builder, sum.quality.estimate);
    sum.quality.partial = builder_keep(pass->builder, sum.quality.partial);
    sum.quality.invalid = builder_keep(pass->builder, sum.quality.invalid);
    widest_add(&pass->sums[metric_of(pass, series)], series_tier(series), &sum);
    thread_totals_add_series(&pass->thread_totals, series, metric_of(pass, series), &sum);
    if (series->energy == ENERGY_TOTAL)
        pass->total_power = *tally->power;
    else if (series->energy == ENERGY_IN_TOTAL)
        *array_push(&pass->domains) = *tally->power;
    /* Only RAPL is known to advance many times between readings; a GPU's catch 4 to 6 steps. */
    if (series->energy == ENERGY_IN_TOTAL && strcmp(series->source, "rapl") != 0)
        pass->coarsest = fmax(pass->coarsest, power_step(tally->power));
}

static void drop_tallies(struct pass *pass)
{
    array_for_each (tally, &pass->tallies)
        free(tally->power);
    pass->tallies.count = 0;
}

static const char *thread_label(struct pass *pass, const struct trace_location *thread)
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
    struct pass *pass = context;
    struct call_tree *tree = pass->builder->tree;
    if (tree->in_thread.count) {
        struct region_thread thread = {.location = location->index};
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

/*
 * The total has a sample wherever a domain has. A domain that moves less often than that, because
 * it is slow or seldom read, puts its steps into the total.
 */
static void finish_power(struct pass *pass)
{
    struct summary_builder *builder = pass->builder;
    const struct power *total = &pass->total_power;
    if (total->readings == 0)
        return;
    double coarsest = pass->coarsest;
    *array_push(&pass->domains) = *total;
    array_for_each (domain, &pass->domains) {
        builder->energy_step = fmax(builder->energy_step, power_step(domain));
        if ((double)domain->moves < 0.9 * (double)(total->readings - 1))
            coarsest = fmax(coarsest, power_step(domain));
    }
    builder->peak_watts = power_peak(total, STEPS_IN_A_PEAK * coarsest, &builder->peak_seconds);
    builder->energy_totals++;
}

/* For the same reason, a window's energy is the sum of the domains, each cut at its edges. */
static void sum_window_energy(struct pass *pass)
{
    struct sum domains = {0}, *total = NULL;
    for (size_t i = 0; i < pass->builder->measured; i++) {
        enum energy_role role = pass->builder->summary->metrics.items[i].energy;
        if (role == ENERGY_IN_TOTAL)
            sum_add(&domains, &pass->sums[i].sum);
        else if (role == ENERGY_TOTAL)
            total = &pass->sums[i].sum;
    }
    if (!total || !total->known || !domains.known || domains.known < domains.series)
        return;
    total->total = domains.total;
    total->fractional = true;
    total->quality.estimate = total->quality.estimate ?: domains.quality.estimate;
}

static void compare_part(struct pass *pass)
{
    struct summary_builder *builder = pass->builder;
    struct part *part = pass->part;
    struct metric_summary *metrics = builder->summary->metrics.items;
    AUTO_FREE struct figures *figures = derive_blank_figures(builder);
    for (size_t i = 0; i < builder->measured; i++) {
        figures[i] = sum_figures(&pass->sums[i].sum, &metrics[i]);
        if (metrics[i].energy == ENERGY_TOTAL)
            part->energy = figures[i];
    }
    derive_figures(builder, figures, part_seconds(builder, part));
    for (size_t i = 0; i < builder->summary->metrics.count; i++)
        spread_add(&metrics[i].spread, figures_value(&figures[i], &metrics[i]), part->label);
}

static void finish_part(struct pass *pass)
{
    struct summary_builder *builder = pass->builder;
    if (builder->summary->windowed)
        sum_window_energy(pass);
    if (builder->is_job)
        compare_part(pass);
    for (size_t i = 0; i < builder->measured; i++) {
        sum_add(&builder->running[i].sum, &pass->sums[i].sum);
        pass->sums[i] = (struct widest){0};
    }
    finish_power(pass);
    pass->total_power = (struct power){0};
    pass->coarsest = 0;
    pass->domains.count = 0;
    thread_totals_end_run(&pass->thread_totals, pass->part);
    call_tree_end_run(builder->tree, pass->part->label);
}

static void on_progress(void *context, double done)
{
    const struct pass *pass = context;
    const struct summary_builder *builder = pass->builder;
    builder_progress(builder, STAGE_TOTALS,
                     ((double)(pass->part - builder->parts.items) + done) /
                         (double)builder->parts.count);
}

static int measure_part(struct pass *pass)
{
    struct trace_visitor visitor = {
        .context = pass,
        .begin_location = on_begin,
        .sample = on_sample,
        .enter = on_enter,
        .leave = on_leave,
        .end_location = on_end,
        .progress = {on_progress, pass},
    };
    size_t count;
    const struct trace_location *const *locations =
        part_locations(pass->builder, pass->part, &count);
    int error = trace_read_some(pass->archive->trace, locations, count, &visitor);
    if (error)
        return error;
    pass->builder->summary->records += trace_records_read(pass->archive->trace);
    finish_part(pass);
    return 0;
}

/* The parts of an archive follow each other, in the order of its runs. */
static int measure_archive(struct summary_builder *builder, struct archive *archive,
                           struct part *parts)
{
    struct pass pass = {
        .builder = builder,
        .archive = archive,
        .sums = xcalloc(builder->measured, sizeof *pass.sums),
        .walk = {.tree = builder->tree,
                 .grows = true,
                 .names = archive->regions,
                 .span = builder->span,
                 .context = &pass,
                 .read = read_at_boundary,
                 .finish = count_call},
    };
    thread_totals_start(&pass.thread_totals, builder, archive->trace);
    int error = 0;
    for (pass.part = parts; pass.part < parts + archive->run_count && !error; pass.part++)
        error = measure_part(&pass);
    if (pass.walk.was_too_deep)
        builder_problem(builder, METRIHOST_NOTE, "regions",
                        texts_format(&builder->summary->texts,
                                     "calls more than %d deep count as part of their callers",
                                     CALL_WALK_DEEPEST),
                        NULL);
    array_for_each (warning, &archive->trace->warnings)
        builder_problem(builder, METRIHOST_WARNING, "trace", *warning, NULL);
    drop_tallies(&pass);
    thread_totals_free(&pass.thread_totals);
    call_walk_free(&pass.walk);
    free(pass.tallies.items);
    free(pass.domains.items);
    free(pass.sums);
    return error;
}

static void finish_metric(struct summary_builder *builder, struct running_metric *running,
                          struct metric_summary *metric)
{
    struct quality *quality = &running->sum.quality;
    quality->partial = builder->shortfall ?: quality->partial;
    quality->invalid = builder->excess ?: quality->invalid;
    /* The rate is the run's, also where the threads that count lived for a part of it. */
    if (metric->scope < SCOPE_RUN && !quality->partial && !builder->summary->foreign) {
        running->sum.first = builder->span.from;
        running->sum.last = builder->span.to;
    }
    metric->figures = sum_figures(&running->sum, metric);
    if (quality->invalid || running->sum.known == 0)
        return;
    metric->timeline = grid_finish(running->grid, metric->kind == METRIC_GAUGE);
    running->grid = NULL;
    if (metric->definition.is_peak)
        timeline_keep_highest(&metric->timeline);
}

int measure(struct summary_builder *builder)
{
    struct part *parts = builder->parts.items;
    array_for_each (archive, &builder->archives) {
        int error = archive_open(builder, archive) ?: measure_archive(builder, archive, parts);
        archive_release(builder, archive);
        if (error)
            return error;
        parts += archive->run_count;
    }
    for (size_t i = 0; i < builder->measured; i++)
        finish_metric(builder, &builder->running[i], &builder->summary->metrics.items[i]);
    return 0;
}
