/* How busy each rank or thread was over time: from the stack samples, or else from a counter. */
#include "report/html_data.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/tally.h"
#include "model/roles.h"

enum { MOST_CELLS = 1 << 17, MOST_COLUMNS = 512, MOST_THREADS = 1024, LEVELS = 200 };

struct heat_row {
    int64_t rank, pid, tid;
    const char *name;
    double *rates; /* for each column; NaN where unknown */
};

struct heat {
    const struct summary *summary;
    bool of_ranks;
    size_t columns;
    ARRAY(struct heat_row) rows;

    const struct metric_summary *metric; /* NULL if it is from the stack samples */
    struct tally tally;                  /* of the location that is being read */
};

static void choose_columns(struct heat *heat, size_t rows)
{
    heat->columns = MOST_COLUMNS;
    while (heat->columns > 1 && heat->columns * rows > MOST_CELLS)
        heat->columns /= 2;
}

static struct heat_row *add_row(struct heat *heat, struct heat_row row)
{
    row.rates = xcalloc(heat->columns, sizeof *row.rates);
    *array_push(&heat->rows) = row;
    return array_last(&heat->rows);
}

/* Short-lived threads, such as a build's, are in the chart of processes. */
static bool is_long_lived(const struct thread_activity *thread)
{
    return array_last(&thread->slices)->slice >
           thread->slices.items[0].slice + BREAKDOWN_SLICES / 4;
}

static void take_samples(struct heat *heat)
{
    const struct summary *summary = heat->summary;
    size_t threads = 0;
    double left_out = 0;
    array_for_each (thread, &summary->profile.breakdown.threads) {
        threads += is_long_lived(thread);
        for (size_t i = 0; i < thread->slices.count && !is_long_lived(thread); i++)
            left_out += thread->slices.items[i].seconds;
    }
    /* A map that lacks much of the work would mislead. */
    if (!heat->of_ranks && left_out > summary->profile.all.seconds / 10)
        return;
    choose_columns(heat,
                   heat->of_ranks ? summary->diagnosis.ranks.count : MIN(threads, MOST_THREADS));
    double column_seconds = summary->seconds / (double)heat->columns;
    struct heat_row *row = NULL;
    /* The threads of a rank are neighbours. */
    array_for_each (thread, &summary->profile.breakdown.threads) {
        if (heat->of_ranks ? thread->rank < 0
                           : !is_long_lived(thread) || heat->rows.count == MOST_THREADS)
            continue;
        if (!row || !heat->of_ranks || row->rank != thread->rank)
            row = add_row(heat, (struct heat_row){.rank = thread->rank,
                                                  .pid = thread->pid,
                                                  .tid = thread->tid,
                                                  .name = thread->name});
        array_for_each (slice, &thread->slices)
            row->rates[slice->slice * heat->columns / BREAKDOWN_SLICES] +=
                slice->seconds / column_seconds;
    }
}

static int64_t rank_of(const struct trace_series *series)
{
    if (series->process && series->process->mpi_rank >= 0)
        return series->process->mpi_rank;
    return facts_number(&series->location->run->facts, FACT_JOB_RANK, -1);
}

static bool makes_a_row(const struct heat *heat, const struct trace_series *series)
{
    if (strcmp(series->metric->name, heat->metric->definition.name) != 0)
        return false;
    if (heat->of_ranks)
        return series->scope == heat->metric->scope && rank_of(series) >= 0;
    return series->thread && heat->rows.count < MOST_THREADS;
}

static bool may_make_a_row(void *context, const struct trace_location *location)
{
    const struct heat *heat = context;
    array_for_each (series, &location->series)
        if (makes_a_row(heat, *series))
            return true;
    return heat->summary->foreign;
}

static int on_sample(void *context, const struct trace_sample *sample)
{
    struct heat *heat = context;
    for (size_t i = 0; i < sample->count; i++) {
        if (!heat->tally.series && makes_a_row(heat, sample->series[i])) {
            struct span span = {.from = heat->summary->from,
                                .to = heat->summary->to,
                                .cut_from = heat->summary->windowed,
                                .cut_to = heat->summary->windowed};
            tally_start(&heat->tally, sample->series[i], &span, heat->summary->foreign);
            heat->tally.grid = grid_new(&span, heat->columns);
            heat->tally.interval_ns = heat->summary->interval_ns;
        }
        if (sample->series[i] == heat->tally.series)
            tally_add(&heat->tally, sample->time, sample->values[i], sample->restart);
    }
    return 0;
}

static int on_end(void *context, const struct trace_location *location)
{
    struct heat *heat = context;
    const struct trace_series *series = heat->tally.series;
    if (!series)
        return 0;
    bool is_valid = !tally_finish(&heat->tally).quality.invalid;
    struct timeline timeline = grid_finish(heat->tally.grid, false);
    heat->tally = (struct tally){0};
    struct heat_row *row = heat->rows.count ? array_last(&heat->rows) : NULL;
    bool is_new = !row || !heat->of_ranks || row->rank != rank_of(series);
    if (is_new)
        row = add_row(heat, (struct heat_row){.rank = rank_of(series),
                                              .pid = series->process ? series->process->pid : -1,
                                              .tid = series->thread ? series->thread->tid : -1,
                                              .name = series->thread ? series->thread->name : ""});
    for (size_t i = 0; i < heat->columns; i++) {
        double rate = is_valid ? timeline.buckets[i * timeline.count / heat->columns].mean : NAN;
        if (is_new || isnan(row->rates[i]))
            row->rates[i] = rate;
        else if (!isnan(rate))
            row->rates[i] += rate;
    }
    timeline_free(&timeline);
    return 0;
}

static int take_counter(struct heat *heat, struct trace *trace)
{
    const struct summary *summary = heat->summary;
    size_t rows = heat->of_ranks ? summary->diagnosis.ranks.count : summary->threads.count;
    heat->metric = heat->of_ranks ? summary_role(summary, ROLE_CPU_TIME) : NULL;
    if (!heat->metric && summary->busy_metric >= 0)
        heat->metric = &summary->metrics.items[summary->busy_metric];
    if (!heat->metric || rows < 2)
        return 0;
    choose_columns(heat, heat->of_ranks ? rows : MIN(rows, MOST_THREADS));
    int error = trace_read(trace, &(struct trace_visitor){.context = heat,
                                                          .wants = may_make_a_row,
                                                          .sample = on_sample,
                                                          .end_location = on_end});
    free(heat->tally.grid);
    return error;
}

/* A row's rates are in steps of its own `step`. */
static void write_row(struct json_writer *json, const struct heat *heat, const struct heat_row *row)
{
    double step = 0;
    for (size_t i = 0; i < heat->columns; i++)
        step = fmax(step, row->rates[i] / LEVELS);
    json_begin_object(json, NULL);
    json_write_known(json, "rank", row->rank);
    if (!heat->of_ranks) {
        json_write_known(json, "pid", row->pid);
        json_write_known(json, "tid", row->tid);
        html_write_cut(json, "name", row->name);
    }
    html_write_number(json, "step", step);
    json_begin_array(json, "levels");
    for (size_t i = 0; i < heat->columns; i++)
        html_write_number(json, NULL, step > 0 ? round(row->rates[i] / step) : row->rates[i]);
    json_end_array(json);
    json_end_object(json);
}

int html_heat(struct json_writer *json, const struct summary *summary, struct trace *trace)
{
    struct heat heat = {.summary = summary, .of_ranks = summary->diagnosis.ranks.count > 1};
    /* Only the samples tell spinning from work, but only the counters know of idle threads. */
    const struct profile *profile = &summary->profile;
    bool may_spin = profile->ranks.count || profile->threads.count;
    int error = may_spin && profile->all.seconds > 0 ? 0 : take_counter(&heat, trace);
    if (heat.rows.count == 0 && profile->all.seconds > 0) {
        heat.metric = NULL;
        take_samples(&heat);
    }
    if (heat.rows.count > 1) {
        json_begin_object(json, "heat");
        json_write_bool(json, "of_ranks", heat.of_ranks);
        json_write_known(json, "metric", heat.metric ? heat.metric - summary->metrics.items : -1);
        json_begin_array(json, "rows");
        array_for_each (row, &heat.rows)
            write_row(json, &heat, row);
        json_end_array(json);
        json_end_object(json);
    }
    array_for_each (row, &heat.rows)
        free(row->rates);
    free(heat.rows.items);
    return error;
}
