/* The metrics over time. */
#include "report/html_data.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/decimal.h"

enum {
    BUCKETS = 4096,
    THREAD_BUCKETS = 1024,
    BUSY_THREADS = 8,
    MOST_BUCKETS = 40000, /* of all timelines together, at up to 35 bytes each */
    MOST_READINGS = 12000,
};

void html_ask(struct summary_options *options)
{
    options->buckets = BUCKETS;
    options->thread_buckets = THREAD_BUCKETS;
    options->busy_threads = BUSY_THREADS;
    options->profile.breakdown = true;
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
    html_write_number(json, NULL, bucket.mean);
    if (bucket.min < bucket.max) {
        html_write_number(json, NULL, bucket.min);
        html_write_number(json, NULL, bucket.max);
    }
    json_end_array(json);
}

/* As `unpack` in page/series.js reads it, with every `step` buckets made one. */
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
void html_timelines(struct json_writer *json, const struct summary *summary)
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

struct readings {
    struct json_writer *json;
    const struct summary *summary;
    const struct trace_series *series;
};

static int write_reading(void *context, const struct trace_sample *sample)
{
    const struct readings *readings = context;
    const struct metric *metric = readings->series->metric;
    if (sample->time < readings->summary->from || sample->time > readings->summary->to)
        return 0;
    for (size_t i = 0; i < sample->count; i++) {
        if (sample->series[i] != readings->series)
            continue;
        json_write_integer(readings->json, NULL, sample->time - readings->summary->from);
        html_write_number(readings->json, NULL,
                          metric_scale(metric, value_as_double(metric->type, sample->values[i])));
    }
    return 0;
}

/* NULL if the metric is made of several. */
static const struct trace_series *only_series(const struct trace *trace,
                                              const struct metric_summary *metric)
{
    const struct trace_series *found = NULL;
    array_for_each (series, &trace->series) {
        if ((*series)->scope != metric->scope ||
            strcmp((*series)->metric->name, metric->definition.name) != 0)
            continue;
        if (found)
            return NULL;
        found = *series;
    }
    return found;
}

/* Where a gauge has fewer readings than buckets, most buckets hold values that were never read. */
int html_readings(struct json_writer *json, const struct summary *summary, struct trace *trace)
{
    uint64_t room = MOST_READINGS;
    int error = 0;
    json_begin_object(json, "readings");
    for (size_t i = 0; i < summary->metrics.count && !error; i++) {
        const struct metric_summary *metric = &summary->metrics.items[i];
        if (metric->kind != METRIC_GAUGE || metric->definition.is_peak ||
            metric->definition.timing != TIMING_POINT ||
            metric->figures.samples > MIN(room, BUCKETS))
            continue;
        struct readings readings = {
            .json = json, .summary = summary, .series = only_series(trace, metric)};
        if (!readings.series)
            continue;
        room -= metric->figures.samples;
        AUTO_FREE char *place = xasprintf("%zu", i);
        json_begin_array(json, place);
        error =
            trace_read_some(trace, &readings.series->location, 1,
                            &(struct trace_visitor){.context = &readings, .sample = write_reading});
        json_end_array(json);
    }
    json_end_object(json);
    return error;
}
