/* CSV with a row for each interval of one time grid, and a column for each metric. */
#include "export/export_internal.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/fail.h"

enum {
    MOST_CELLS = 25000000, /* the grid is held in memory, at about 32 bytes a cell */
    ROWS_WITHOUT_INTERVAL = 4096,
};

struct wide_columns {
    const struct metric_summary **items;
    size_t count;
};

static uint64_t count_rows(const struct stored_job *job, const struct window *window,
                           uint64_t interval)
{
    uint64_t to = job->ended - job->started;
    if (window->to)
        to = MIN(to, window->to);
    /* In a job the last run is a rank. */
    const struct trace_run *run = *array_last(&job->trace->runs);
    if (!interval)
        interval = (uint64_t)MAX(facts_number(&run->facts, FACT_INTERVAL_NS, 0), 0);
    if (!interval)
        return ROWS_WITHOUT_INTERVAL;
    uint64_t length = to - MIN(to, window->from);
    return MAX((uint64_t)round((double)length / (double)interval), 1);
}

static bool is_wanted(const struct trace *trace, const bool *wanted, const char *name)
{
    array_for_each (metric, &trace->metrics)
        if (wanted[(*metric)->index] && strcmp((*metric)->name, name) == 0)
            return true;
    return false;
}

static char *title_of(const struct metric_summary *metric)
{
    const char *name = metric->definition.name, *unit = metric->definition.unit;
    if (metric->kind != METRIC_COUNTER)
        return xasprintf("%s [%s]", name, unit);
    if (strcmp(unit, "J") == 0)
        return xasprintf("%s [W]", name);
    bool is_plain_count = !*unit || strcmp(unit, "#") == 0;
    return xasprintf("%s [%s/s]", name, is_plain_count ? "1" : unit);
}

static void write_header(FILE *stream, const struct wide_columns *columns)
{
    fputs("time_s", stream);
    array_for_each (metric, columns) {
        AUTO_FREE char *title = title_of(*metric);
        AUTO_FREE char *cell = csv_text(title);
        fprintf(stream, ",%s", cell);
    }
    fputc('\n', stream);
}

static double value_at(const struct metric_summary *metric, size_t row)
{
    if (metric->figures.quality.invalid || row >= metric->timeline.count)
        return NAN;
    return metric->timeline.buckets[row].mean;
}

static void write_rows(FILE *stream, const struct summary *summary, size_t rows,
                       const struct wide_columns *columns)
{
    struct timeline grid = {.from = summary->from, .to = summary->to, .count = rows};
    array_for_each (metric, columns)
        if ((*metric)->timeline.count)
            grid = (*metric)->timeline;
    AUTO_FREE char *line = xcalloc(1 + columns->count, DECIMAL_SIZE + 1);
    for (size_t row = 0; row < grid.count && !ferror_unlocked(stream); row++) {
        char *at = decimal_seconds(line, summary->started, timeline_time(&grid, row));
        array_for_each (metric, columns) {
            double value = value_at(*metric, row);
            *at++ = ',';
            if (isfinite(value))
                at = decimal_double(at, value);
        }
        *at++ = '\n';
        fwrite_unlocked(line, 1, (size_t)(at - line), stream);
    }
}

/* The table has no place for marks. */
static void warn_of_marks(const struct metric_summary *metric, struct strings *warnings)
{
    const struct quality *quality = &metric->figures.quality;
    AUTO_FREE char *text = NULL;
    if (quality->invalid)
        text = xasprintf("%s is left empty: %s", metric->definition.name, quality->invalid);
    else if (quality->partial)
        text = xasprintf("%s is partial: %s", metric->definition.name, quality->partial);
    else
        return;
    AUTO_FREE char *shown = printable(text);
    strings_add(warnings, shown);
}

int wide_write(FILE *stream, const struct export_request *request, const struct stored_job *job,
               const bool *wanted, struct strings *warnings)
{
    struct summary_options options = request->options;
    options.buckets = count_rows(job, &options.window, request->interval_ns);
    size_t metrics = MAX(job->trace->metrics.count, 1);
    if (options.buckets > MOST_CELLS / metrics)
        return fail(E2BIG,
                    "%zu rows of %zu metrics are over the limit of %d million cells; give a longer "
                    "--interval, or a part with --from and --to",
                    options.buckets, metrics, MOST_CELLS / 1000000);
    CLEANUP(summary_free) struct summary *summary = NULL;
    int error = summary_read(request->input, &options, &summary);
    if (error)
        return error;

    struct wide_columns columns = {0};
    array_for_each (metric, &summary->metrics) {
        if (request->metrics.count && !is_wanted(job->trace, wanted, metric->definition.name))
            continue;
        *array_push(&columns) = metric;
        warn_of_marks(metric, warnings);
    }
    write_header(stream, &columns);
    write_rows(stream, summary, options.buckets, &columns);
    free(columns.items);
    return 0;
}
