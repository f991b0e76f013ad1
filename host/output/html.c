#include "output/html.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/files.h"
#include "output/html_lanes.h"
#include "output/json_report.h"
#include "output/outfile.h"

/* With these, a page stays under 5 MB however long the run. */
enum {
    BUCKETS = 4096,
    THREAD_BUCKETS = 1024,
    BUSY_THREADS = 8,
    MOST_BUCKETS = 60000, /* of all timelines together, at up to 40 bytes each */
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

/* JSON has '<' only within strings, where it could end the script. */
static void inline_json(FILE *out, const char *json)
{
    fputs("<script type=\"application/json\" id=\"data\">", out);
    for (; *json; json++) {
        if (*json == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(*json, out);
        if (*json == '\n')
            json += strspn(json + 1, " ");
    }
    fputs("</script>\n", out);
}

static int write_page(const char *path, const char *json, const char *const *scripts)
{
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = outfile_open(&out, path);
    if (error)
        return error;
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta name=\"generator\" content=\"metrihost " METRIHOST_VERSION "\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>metrihost</title>\n",
          out.stream);
    error = inline_file(out.stream, "style", "page.css");
    fputs("<body>\n<noscript>This report needs JavaScript.</noscript>\n", out.stream);
    inline_json(out.stream, json);
    for (; *scripts && !error; scripts++)
        error = inline_file(out.stream, "script", *scripts);
    return error ? error : outfile_commit(&out);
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

enum { BUCKET_TEXT = 64 };

static void describe_bucket(char text[BUCKET_TEXT], struct bucket bucket)
{
    if (!isfinite(bucket.mean))
        strcpy(text, "null");
    else if (bucket.max - bucket.min <= fabs(bucket.mean) * 1e-7)
        snprintf(text, BUCKET_TEXT, "%.6g", bucket.mean);
    else
        snprintf(text, BUCKET_TEXT, "%.6g,%.6g,%.6g", bucket.mean, bucket.min, bucket.max);
}

/* As `unpack` in page/timeline.js reads it, with every `step` buckets made one. */
static void write_timeline(FILE *out, const struct timeline *timeline, size_t step)
{
    size_t count = (timeline->count + step - 1) / step, repeats = 0;
    char held[BUCKET_TEXT], next[BUCKET_TEXT];
    fputc('[', out);
    for (size_t i = 0; i < count; i++, repeats++) {
        describe_bucket(next, merge_buckets(timeline, i * timeline->count / count,
                                            (i + 1) * timeline->count / count));
        if (repeats > 0 && strcmp(next, held) != 0) {
            fprintf(out, "[%zu,%s],", repeats, held);
            repeats = 0;
        }
        memcpy(held, next, sizeof held);
    }
    if (repeats > 0)
        fprintf(out, "[%zu,%s]", repeats, held);
    fputc(']', out);
}

static size_t at_most(size_t count, size_t most)
{
    return count < most ? count : most;
}

/* By their places in the report: one for each metric, and some for each of the busiest threads. */
static void write_timelines(FILE *out, const struct summary *summary)
{
    size_t threads = at_most(summary->threads.count, BUSY_THREADS);
    size_t buckets = summary->metrics.count * BUCKETS, step = 1;
    for (size_t i = 0; i < threads; i++)
        buckets += summary->threads.items[i].metrics.count * THREAD_BUCKETS;
    while (buckets / step > MOST_BUCKETS)
        step *= 2;

    fputs("\"timelines\":[", out);
    array_for_each (metric, &summary->metrics) {
        fputs(metric == summary->metrics.items ? "" : ",\n", out);
        write_timeline(out, &metric->timeline, step);
    }
    fputs("],\"thread_timelines\":[", out);
    for (size_t i = 0; i < threads; i++) {
        const struct thread_summary *thread = &summary->threads.items[i];
        fputs(i == 0 ? "{" : ",\n{", out);
        array_for_each (entry, &thread->metrics) {
            fprintf(out, "%s\"%zu\":", entry == thread->metrics.items ? "" : ",", entry->metric);
            write_timeline(out, &entry->timeline, step);
        }
        fputc('}', out);
    }
    fputc(']', out);
}

static int write_data(FILE *out, const struct summary *summary, struct trace_progress progress)
{
    size_t rows =
        at_most(MOST_TABLE_CELLS / (summary->metrics.count + 1) + BUSY_THREADS, MOST_ROWS);
    struct summary shown = *summary;
    shown.threads.count = at_most(shown.threads.count, rows);
    shown.processes.count = at_most(shown.processes.count, rows);
    shown.regions.count = at_most(shown.regions.count, rows);
    shown.problems.count = at_most(shown.problems.count, MOST_ROWS);
    fputs("{\"report\":", out);
    json_report(out, &shown);
    fprintf(out, ",\"counts\":{\"threads\":%zu,\"processes\":%zu,\"regions\":%zu,\"problems\":%zu}",
            summary->threads.count, summary->processes.count, summary->regions.count,
            summary->problems.count);
    fprintf(out, ",\"busy_metric\":%td,\"energy_roles\":[", summary->busy_metric);
    static const char *const roles[] = {[ENERGY_NONE] = "null",
                                        [ENERGY_IN_TOTAL] = "\"in_total\"",
                                        [ENERGY_APART] = "\"apart\"",
                                        [ENERGY_TOTAL] = "\"total\""};
    array_for_each (metric, &summary->metrics)
        fprintf(out, "%s%s", metric == summary->metrics.items ? "" : ",", roles[metric->energy]);
    fputs("],", out);
    write_timelines(out, summary);

    int error = 0;
    if (summary->regions.count > 0 && summary->job.ranks == 0) {
        fputs(",\"lanes\":", out);
        error = html_lanes(out, summary, progress);
    }
    fputc('}', out);
    return error;
}

int html_report(const char *path, const struct summary *summary, struct trace_progress progress)
{
    static const char *const scripts[] = {"dygraph.js",    "common.js", "figure.js", "timeline.js",
                                          "run_tables.js", "run.js",    NULL};
    AUTO_FREE char *json = NULL;
    size_t size;
    FILE *data = must(open_memstream(&json, &size));
    int error = outfile_spare_input(path, summary->path) ?: write_data(data, summary, progress);
    if (fclose(data) != 0)
        out_of_memory();
    return error ? error : write_page(path, json, scripts);
}

int html_campaign(const char *path, const char *folder, const char *results)
{
    static const char *const scripts[] = {"common.js", "figure.js", "campaign.js", NULL};
    return outfile_spare_input(path, folder) ?: write_page(path, results, scripts);
}
