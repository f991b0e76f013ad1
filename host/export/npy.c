/* Samples as one array in NumPy's format 1.0, which loads with no parsing, and their series. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/fail.h"
#include "export/exporter.h"

enum { MAGIC_SIZE = 10, HEADER_SIZE = 192 }; /* the data begins at a multiple of 64 */

struct npy_row {
    double time_s, value;
    uint32_t series; /* its place in series.json */
    uint8_t restart;
} __attribute__((packed));

/* '=' is this machine's byte order, but a file should name it. */
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define ORDER "<"
#else
#define ORDER ">"
#endif
#define ROW_TYPE                                                                                   \
    "[('time_s', '" ORDER "f8'), ('value', '" ORDER "f8'), ('series', '" ORDER "u4'), "            \
    "('restart', '|b1')]"

struct npy_export {
    const struct export_job *job;
    FILE *samples;
    struct json_writer series;
    ARRAY(uint32_t) places; /* by the index of a series */
    uint32_t series_count;
    uint64_t rows;
};

static void write_header(struct npy_export *npy)
{
    int length = HEADER_SIZE - MAGIC_SIZE;
    AUTO_FREE char *text = xasprintf(
        "{'descr': " ROW_TYPE ", 'fortran_order': False, 'shape': (%" PRIu64 ",)}", npy->rows);
    fprintf(npy->samples, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, length, 0, length - 1, text);
}

static FILE *create(const struct export_job *job, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", job->folder, name);
    return fopen(path, "wxe");
}

static int begin(const struct export_job *job, void **state)
{
    struct npy_export *npy = *state = xcalloc(1, sizeof *npy);
    npy->job = job;
    npy->series.line_depth = 1;
    if (!(npy->samples = create(job, "samples.npy")) ||
        !(npy->series.stream = create(job, "series.json")))
        return fail(errno, "%m");
    write_header(npy);
    json_begin_array(&npy->series, NULL);
    return 0;
}

static int add_series(void *state, const struct export_series *series, uint64_t time)
{
    struct npy_export *npy = state;
    *array_at(&npy->places, series->stored->index) = npy->series_count++;
    struct json_writer *json = &npy->series;
    json_begin_object(json, NULL);
    json_write_text(json, "name", series->stored->metric->name);
    json_write_text(json, "unit", series->stored->metric->unit);
    json_write_text(json, "mode", series->mode);
    json_write_text(json, "scope", scope_name(series->stored->scope));
    exporter_write_owner(json, series->owner);
    json_write_text(json, "quality", series->quality);
    json_end_object(json);
    return 0;
}

static int write_sample(void *state, const struct trace_sample *sample)
{
    struct npy_export *npy = state;
    struct npy_row rows[UINT8_MAX];
    double seconds = (double)(int64_t)(sample->time - npy->job->origin) / NS_PER_S;
    for (size_t i = 0; i < sample->count; i++) {
        const struct metric *metric = sample->series[i]->metric;
        rows[i] = (struct npy_row){
            .time_s = seconds,
            .value = metric_scale(metric, value_as_double(metric->type, sample->values[i])),
            .series = npy->places.items[sample->series[i]->index],
            .restart = sample->restart,
        };
    }
    npy->rows += sample->count;
    if (fwrite_unlocked(rows, sizeof *rows, sample->count, npy->samples) != sample->count)
        return fail(errno, "%m");
    return 0;
}

/* Returns whether all was written. Takes NULL. */
static bool close_file(FILE **file)
{
    FILE *open = *file;
    *file = NULL;
    if (!open)
        return false;
    bool has_failed = ferror(open);
    return fclose(open) == 0 && !has_failed;
}

static int finish(void *state)
{
    struct npy_export *npy = state;
    json_end_array(&npy->series);
    if (fseek(npy->samples, 0, SEEK_SET) < 0)
        return fail(errno, "%m");
    write_header(npy);
    return close_file(&npy->samples) && close_file(&npy->series.stream) ? 0 : fail(errno, "%m");
}

static void free_npy(void *state)
{
    struct npy_export *npy = state;
    close_file(&npy->samples);
    close_file(&npy->series.stream);
    free(npy->places.items);
    free(npy);
}

const struct exporter npy_exporter = {
    .writes_folder = true,
    .begin = begin,
    .series = add_series,
    .sample = write_sample,
    .finish = finish,
    .free = free_npy,
};
