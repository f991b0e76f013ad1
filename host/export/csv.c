/* A row for each value, and for each call of a region. docs/export.md explains the columns. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "export/exporter.h"

#define HEADER                                                                                     \
    "time_s,time_ns,kind,name,unit,value,stored,scale,mode,scope,host,rank,pid,tid,thread,"        \
    "quality,restart,depth,attributes,process,location,joules\n"

/* The cells that all rows of a series share, around the two values and `restart`. */
struct fixed_cells {
    char *before, *after, *last;
    size_t before_size, after_size, last_size;
};

struct csv {
    const struct export_job *job;
    ARRAY(struct fixed_cells) series;
    struct strings regions; /* their names as cells */
    char *thread, *last;    /* the owner of the current location's calls */
    char *row;              /* has room for any row of a series */
    size_t row_size;
};

static char *id_cell(int64_t id)
{
    return id < 0 ? xstrdup("") : xasprintf("%lld", (long long)id);
}

static char *owner_cells(enum scope scope, struct export_owner owner)
{
    AUTO_FREE char *host = csv_text(owner.host);
    AUTO_FREE char *rank = id_cell(owner.rank);
    AUTO_FREE char *pid = id_cell(owner.pid);
    AUTO_FREE char *tid = id_cell(owner.tid);
    AUTO_FREE char *thread = csv_text(owner.thread);
    return xasprintf("%s,%s,%s,%s,%s,%s", scope_name(scope), host, rank, pid, tid, thread);
}

/* The cells from `process` on. `end` is the last, `joules`, with the end of the line. */
static char *last_cells(struct export_owner owner, const char *end)
{
    AUTO_FREE char *process = csv_text(owner.process);
    if (owner.location == UINT64_MAX)
        return xasprintf(",%s,,%s", process, end);
    return xasprintf(",%s,%" PRIu64 ",%s", process, owner.location, end);
}

/* Two cells: the seconds between `from` and `to`, and `ns`. */
static char *put_times(char *at, uint64_t from, uint64_t to, uint64_t ns)
{
    at = decimal_seconds(at, from, to);
    *at++ = ',';
    return decimal_unsigned(at, ns);
}

static int begin(const struct export_job *job, void **state)
{
    struct csv *csv = *state = xcalloc(1, sizeof *csv);
    csv->job = job;
    array_for_each (region, &job->trace->regions) {
        AUTO_FREE char *name = csv_text((*region)->name);
        strings_add(&csv->regions, name);
    }
    fputs(HEADER, job->stream);
    return 0;
}

static int add_series(void *state, const struct export_series *series, uint64_t time)
{
    struct csv *csv = state;
    AUTO_FREE char *name = csv_text(series->stored->metric->name);
    AUTO_FREE char *unit = csv_text(series->stored->metric->unit);
    AUTO_FREE char *owner = owner_cells(series->stored->scope, series->owner);
    struct fixed_cells *cells = array_at(&csv->series, series->stored->index);
    cells->before = xasprintf(",sample,%s,%s,", name, unit);
    cells->after = xasprintf(",%s,%s,%s,%s,", series->scale, series->mode, owner, series->quality);
    cells->last = last_cells(series->owner, "\n");
    cells->last_size = strlen(cells->last);
    cells->before_size = strlen(cells->before);
    cells->after_size = strlen(cells->after);

    size_t row_size = cells->before_size + cells->after_size + cells->last_size + 5 * DECIMAL_SIZE;
    if (row_size > csv->row_size)
        csv->row = xreallocarray(csv->row, csv->row_size = row_size, 1);
    return 0;
}

static char *put_values(char *start, const struct metric *metric, union value value)
{
    char *at = decimal_scaled(start, metric, value);
    size_t size = at - start;
    *at++ = ',';
    return metric->exponent ? decimal_stored(at, metric->type, value) : mempcpy(at, start, size);
}

static int write_sample(void *state, const struct trace_sample *sample)
{
    struct csv *csv = state;
    char *after_times = put_times(csv->row, csv->job->origin, sample->time, sample->time);
    for (size_t i = 0; i < sample->count; i++) {
        const struct fixed_cells *cells = &csv->series.items[sample->series[i]->index];
        char *at = mempcpy(after_times, cells->before, cells->before_size);
        at = put_values(at, sample->series[i]->metric, sample->values[i]);
        at = mempcpy(at, cells->after, cells->after_size);
        at = mempcpy(at, sample->restart ? "1,," : "0,,", 3);
        at = mempcpy(at, cells->last, cells->last_size);
        fwrite_unlocked(csv->row, 1, at - csv->row, csv->job->stream);
    }
    return 0;
}

static int leave(void *state, const struct export_call *call, uint64_t time)
{
    struct csv *csv = state;
    static const char *const qualities[2][2] = {{"", "open"}, {"partial", "partial open"}};
    if (!csv->thread) {
        csv->thread = owner_cells(SCOPE_THREAD, *call->owner);
        csv->last = last_cells(*call->owner, "");
    }
    char duration[2 * DECIMAL_SIZE] = ","; /* the cells `value` and `stored` */
    if (call->ending != NEVER_ENDED)
        *put_times(duration, call->entered, time, time - call->entered) = '\0';
    char times[2 * DECIMAL_SIZE], depth[DECIMAL_SIZE];
    *put_times(times, csv->job->origin, call->entered, call->entered) = '\0';
    *decimal_unsigned(depth, call->depth) = '\0';
    AUTO_FREE char *object = call->attribute_count ? exporter_attributes(call) : NULL;
    AUTO_FREE char *attributes = object ? csv_text(object) : NULL;
    exporter_put(csv->job->stream, times, ",region,", csv->regions.items[call->region->index],
                 ",s,", duration, ",1e-9,,", csv->thread, ",",
                 qualities[call->partial][call->ending != ENDED_BY_LEAVE], ",,", depth, ",",
                 attributes ? attributes : "", csv->last, NULL);
    if (!isnan(call->joules))
        fprintf(csv->job->stream, "%.9g", call->joules);
    fputc_unlocked('\n', csv->job->stream);
    return 0;
}

static int end_location(void *state)
{
    struct csv *csv = state;
    free(csv->thread);
    free(csv->last);
    csv->thread = csv->last = NULL;
    return 0;
}

static void free_csv(void *state)
{
    struct csv *csv = state;
    array_for_each (cells, &csv->series) {
        free(cells->before);
        free(cells->after);
        free(cells->last);
    }
    free(csv->series.items);
    strings_free(&csv->regions);
    end_location(csv);
    free(csv->row);
    free(csv);
}

const struct exporter csv_exporter = {
    .begin = begin,
    .series = add_series,
    .sample = write_sample,
    .leave = leave,
    .end_location = end_location,
    .free = free_csv,
};
