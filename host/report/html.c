#include "report/report.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/decimal.h"
#include "base/files.h"
#include "base/outfile.h"
#include "common/fail.h"

/* With these, a page stays under 5 MB however long the run. */
enum {
    BUCKETS = 4096,
    THREAD_BUCKETS = 1024,
    BUSY_THREADS = 8,
    MOST_BUCKETS = 60000, /* of all timelines together, at about 40 bytes each */
    MOST_TABLE_CELLS = 6000,
    MOST_ROWS = 300,
};

void html_ask(struct summary_options *options)
{
    options->buckets = BUCKETS;
    options->thread_buckets = THREAD_BUCKETS;
    options->busy_threads = BUSY_THREADS;
}

static int inline_file(FILE *out, const char *tag, const char *name)
{
    AUTO_FREE char *relative = xasprintf("share/metrihost/page/%s", name);
    AUTO_FREE char *path = files_installed(relative);
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(errno, "cannot read %s: %m; install libjs-dygraphs, and build metrihost again",
                    path);
    fprintf(out, "<%s>\n", tag);
    char block[8192];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        fwrite(block, 1, size, out);
    fprintf(out, "</%s>\n", tag);
    int error = ferror(file) ? fail(errno, "cannot read %s: %m", path) : 0;
    fclose(file);
    return error;
}

static int begin_page(FILE *out)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta name=\"generator\" content=\"metrihost " METRIHOST_VERSION "\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>metrihost</title>\n",
          out);
    int error = inline_file(out, "style", "page.css");
    fputs("<body>\n<noscript>This report needs JavaScript.</noscript>\n"
          "<script type=\"application/json\" id=\"data\">",
          out);
    return error;
}

/* Follows the data. */
static int end_page(struct outfile *out, const char *const *scripts)
{
    fputs("</script>\n", out->stream);
    for (; *scripts; scripts++) {
        int error = inline_file(out->stream, "script", *scripts);
        if (error)
            return error;
    }
    return outfile_commit(out);
}

static int open_page(struct outfile *out, const char *path, const char *input)
{
    int error = outfile_spare_input(path, input);
    if (!error)
        error = outfile_open(out, path);
    return error ? error : begin_page(out->stream);
}

static struct bucket merge_buckets(const struct timeline *timeline, size_t first, size_t end)
{
    struct bucket merged = {NAN, 0, NAN};
    double known = 0;
    for (const struct bucket *bucket = timeline->buckets + first; bucket < timeline->buckets + end;
         bucket++) {
        if (!isfinite(bucket->min + bucket->mean + bucket->max))
            continue;
        merged.min = fmin(merged.min, bucket->min);
        merged.max = fmax(merged.max, bucket->max);
        merged.mean += bucket->mean;
        known++;
    }
    merged.mean /= known;
    return merged;
}

/* Six digits are finer than any screen. */
static double rounded(double value)
{
    char text[DECIMAL_SIZE];
    snprintf(text, sizeof text, "%.6g", value);
    return strtod(text, NULL);
}

static struct bucket drawn_bucket(struct bucket bucket)
{
    if (!isfinite(bucket.mean))
        return (struct bucket){NAN, NAN, NAN};
    if (bucket.max - bucket.min <= fabs(bucket.mean) * 1e-7)
        bucket.min = bucket.max = bucket.mean;
    return (struct bucket){rounded(bucket.min), rounded(bucket.mean), rounded(bucket.max)};
}

static bool look_alike(struct bucket a, struct bucket b)
{
    return (isnan(a.mean) && isnan(b.mean)) ||
           (a.min == b.min && a.mean == b.mean && a.max == b.max);
}

static void write_repeats(struct json_writer *json, size_t repeats, struct bucket bucket)
{
    json_begin_array(json, NULL);
    json_write_integer(json, NULL, repeats);
    json_write_double(json, NULL, bucket.mean);
    if (bucket.min < bucket.max) {
        json_write_double(json, NULL, bucket.min);
        json_write_double(json, NULL, bucket.max);
    }
    json_end_array(json);
}

/* As `unpack` in page/timeline.js reads it, with every `step` buckets made one. */
static void write_timeline(struct json_writer *json, const char *key,
                           const struct timeline *timeline, size_t step)
{
    size_t count = (timeline->count + step - 1) / step, repeats = 0;
    struct bucket held = {0};
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++, repeats++) {
        struct bucket next = drawn_bucket(merge_buckets(timeline, i * timeline->count / count,
                                                        (i + 1) * timeline->count / count));
        if (repeats > 0 && !look_alike(next, held)) {
            write_repeats(json, repeats, held);
            repeats = 0;
        }
        held = next;
    }
    if (repeats > 0)
        write_repeats(json, repeats, held);
    json_end_array(json);
}

/* By their places in the report: one for each metric, and some for each of the busiest threads. */
static void write_timelines(struct json_writer *json, const struct summary *summary)
{
    size_t threads = MIN(summary->threads.count, BUSY_THREADS);
    size_t buckets = summary->metrics.count * BUCKETS, step = 1;
    for (size_t i = 0; i < threads; i++)
        buckets += summary->threads.items[i].metrics.count * THREAD_BUCKETS;
    while (buckets / step > MOST_BUCKETS)
        step *= 2;

    json_begin_array(json, "timelines");
    array_for_each (metric, &summary->metrics)
        write_timeline(json, NULL, &metric->timeline, step);
    json_end_array(json);
    json_begin_array(json, "thread_timelines");
    for (size_t i = 0; i < threads; i++) {
        json_begin_object(json, NULL);
        array_for_each (entry, &summary->threads.items[i].metrics) {
            AUTO_FREE char *place = xasprintf("%zu", entry->metric);
            write_timeline(json, place, &entry->timeline, step);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static int write_data(struct json_writer *json, const struct summary *summary,
                      struct trace_progress progress)
{
    size_t rows = MIN(MOST_TABLE_CELLS / (summary->metrics.count + 1) + BUSY_THREADS, MOST_ROWS);
    struct summary shown = *summary;
    shown.threads.count = MIN(shown.threads.count, rows);
    shown.processes.count = MIN(shown.processes.count, rows);
    shown.tasks.processes.count = 0; /* the page lists only those that have metrics */
    shown.tasks.threads.count = MIN(shown.tasks.threads.count, rows);
    shown.tasks.programs.count = MIN(shown.tasks.programs.count, rows);
    shown.regions.count = MIN(shown.regions.count, rows);
    shown.problems.count = MIN(shown.problems.count, MOST_ROWS);
    json_begin_object(json, NULL);
    json_report(json, "report", &shown);
    json_begin_object(json, "counts");
    json_write_integer(json, "threads", summary->threads.count);
    json_write_integer(json, "processes", summary->processes.count);
    json_write_integer(json, "regions", summary->regions.count);
    json_write_integer(json, "problems", summary->problems.count);
    json_end_object(json);
    json_write_integer(json, "busy_metric", summary->busy_metric);
    static const char *const roles[] = {
        [ENERGY_IN_TOTAL] = "in_total", [ENERGY_APART] = "apart", [ENERGY_TOTAL] = "total"};
    json_begin_array(json, "energy_roles");
    array_for_each (metric, &summary->metrics)
        json_write_text(json, NULL, roles[metric->energy]);
    json_end_array(json);
    write_timelines(json, summary);

    int error = 0;
    if (summary->regions.count > 0 && summary->job.ranks == 0)
        error = html_lanes(json, summary, progress);
    json_end_object(json);
    return error;
}

int html_report(const char *path, const struct summary *summary, struct trace_progress progress)
{
    static const char *const scripts[] = {"dygraph.js",    "common.js", "figure.js", "timeline.js",
                                          "run_tables.js", "run.js",    NULL};
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = open_page(&out, path, summary->path);
    if (error)
        return error;
    struct json_writer json = {.stream = out.stream, .line_depth = 2, .in_html = true};
    error = write_data(&json, summary, progress);
    return error ? error : end_page(&out, scripts);
}

int html_campaign(const char *path, const char *folder, const char *results)
{
    static const char *const scripts[] = {
        "common.js",         "figure.js",          "campaign_text.js", "campaign_results.js",
        "campaign_sweep.js", "campaign_tables.js", "campaign.js",      NULL};
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = open_page(&out, path, folder);
    if (error)
        return error;
    /* JSON has '<' only within strings, where it could end the script. */
    for (; *results; results++) {
        if (*results == '<')
            fputs("\\u003c", out.stream);
        else
            putc_unlocked(*results, out.stream);
        if (*results == '\n')
            results += strspn(results + 1, " ");
    }
    return end_page(&out, scripts);
}
