#include "import/import.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/fail.h"
#include "import/amend.h"
#include "job/stored_job.h"
#include "model/energy_choice.h"

struct importer {
    const struct import_request *request;
    struct stored_job job; /* on one node, so its runs have one clock */
    struct trace *trace;   /* of the run that takes the meter */
    struct amendment amendment;
    ARRAY(struct added_series) recorded; /* domains of the recording that count */
    struct texts *texts;
    struct added_series *outputs[2]; /* by enum track_output */
};

static void importer_free(struct importer *importer)
{
    array_for_each (series, &importer->amendment.series)
        free(series->points.items);
    array_for_each (series, &importer->recorded)
        free(series->points.items);
    free(importer->amendment.series.items);
    free(importer->recorded.items);
    strings_free(&importer->amendment.in_total);
    texts_free(&importer->texts);
    trace_close(&importer->trace);
    stored_job_free(&importer->job);
}

static int open_job(struct importer *importer, const char *path)
{
    struct stored_job *job = &importer->job;
    int error = stored_job_open(job, path);
    if (error)
        return error;
    if (!trace_is_ours(job->trace) || !job->trace->has_wall_time)
        return fail(EINVAL, "it is another tool's trace; only runs of metrihost take a meter");
    if (job->is_job && !job->is_folder)
        return fail(EINVAL, "it is merged; import into the job's folder, and merge that again");
    if (job->host_count > 1)
        return fail(EINVAL,
                    "the job has %zu nodes; import each node's log into that node's folder, "
                    "node-HOST, or else into one of its ranks",
                    job->host_count);
    trace_close(&job->trace);
    return 0;
}

static const char *utc_text(struct importer *importer, int64_t ns)
{
    char text[32] = "";
    time_t seconds = ns / (int64_t)NS_PER_S;
    strftime(text, sizeof text, "%F %T", gmtime_r(&seconds, &(struct tm){0}));
    return texts_keep(&importer->texts, text);
}

int import_check(const char *path, const struct import_request *request)
{
    CLEANUP(importer_free) struct importer importer = {.request = request};
    int error = open_job(&importer, path);
    if (error)
        return error;
    const struct stored_job *job = &importer.job;
    int64_t started = (int64_t)job->started + job->runs.items->wall_offset;
    int64_t ended = (int64_t)job->ended + job->runs.items->wall_offset;
    const struct log_reading *readings = request->log->readings.items;
    int64_t first = readings[0].time, last = readings[request->log->readings.count - 1].time;
    if (first <= ended && last >= started)
        return 0;
    return fail(ERANGE,
                "the log covers %s to %s, and the run %s to %s, in UTC; if the meter's clock "
                "differs, give --zone or --offset",
                utc_text(&importer, first), utc_text(&importer, last), utc_text(&importer, started),
                utc_text(&importer, ended));
}

static void take_value(void *state, uint64_t time, union value value, bool restart)
{
    struct added_series *copy = state;
    *array_push(&copy->points) = (struct track_point){
        time, metric_scale(&copy->metric, value_as_double(copy->metric.type, value))};
}

static int read_series(struct importer *importer, const struct trace_series *series,
                       struct added_series *copy)
{
    *copy = (struct added_series){.metric = *series->metric, .quality = series->quality};
    copy->metric.origin.source = series->source;
    copy->metric.energy = series->energy;
    return series_read(importer->trace, &(struct series_sink){series, copy}, 1, take_value);
}

static bool is_of_this_meter(const struct importer *importer, const char *metric)
{
    return energy_choice_names(importer->request->spec->name, metric);
}

static int keep_other_imports(struct importer *importer)
{
    int error = 0;
    for (size_t i = 0; !error && i < importer->trace->series.count; i++) {
        const struct trace_series *series = importer->trace->series.items[i];
        bool is_imported = strcmp(series->source, IMPORT_SOURCE) == 0;
        bool is_namesake = is_of_this_meter(importer, series->metric->name);
        if (is_namesake && !is_imported)
            return fail(EEXIST, "it has recorded a metric '%s'; give another name with --as",
                        series->metric->name);
        if (is_imported && !is_namesake && series->energy != ENERGY_TOTAL)
            error = read_series(importer, series, array_push(&importer->amendment.series));
    }
    return error;
}

static void add_series(struct importer *importer, const char *name, const char *unit,
                       enum energy_role energy, const char *description)
{
    bool is_level = energy == ENERGY_NONE;
    *array_push(&importer->amendment.series) = (struct added_series){
        .metric = {.name = name,
                   .description = description,
                   .unit = unit,
                   .origin.source = IMPORT_SOURCE,
                   .mode = is_level ? MODE_ABSOLUTE : MODE_ACCUMULATED,
                   .timing = is_level ? TIMING_POINT : TIMING_START,
                   .type = TYPE_DOUBLE,
                   .base = 10,
                   .energy = energy},
        .quality = QUALITY_EXACT,
    };
}

static void put(void *context, enum track_output output, uint64_t time, double value)
{
    struct importer *importer = context;
    *array_push(&importer->outputs[output]->points) = (struct track_point){time, value};
}

/* A few readings before the run show the meter's period, and where a counter last moved. */
static size_t first_needed(const struct meter_log *log, int64_t started)
{
    enum { CHANGES_BEFORE = 4, MOST_BEFORE = 4096 };
    const struct log_reading *readings = log->readings.items;
    size_t before = array_count_up_to(&log->readings, time, started - 1), first = before;
    for (size_t changes = 0;
         first > 0 && changes < CHANGES_BEFORE && before - first < MOST_BEFORE;) {
        first--;
        changes += first > 0 && readings[first - 1].value != readings[first].value;
    }
    return first;
}

static void mark(struct importer *importer, enum metrihost_mark kind, const char *reason)
{
    for (enum track_output output = TRACK_LEVEL; reason[0] && output <= TRACK_JOULES; output++)
        if (importer->outputs[output] &&
            (output == TRACK_JOULES || kind != METRIHOST_MARK_ESTIMATE))
            quality_mark(&importer->outputs[output]->quality, kind,
                         texts_keep(&importer->texts, reason));
}

static void follow_log(struct importer *importer)
{
    const struct job_run *run = importer->job.runs.items;
    const struct meter_log *log = importer->request->log;
    struct meter_track track = {.unit = importer->request->spec->unit,
                                .begin = importer->job.started - (uint64_t)run->shift,
                                .end = importer->job.ended - (uint64_t)run->shift,
                                .put = put,
                                .context = importer};
    for (size_t i = first_needed(log, (int64_t)track.begin + run->wall_offset);
         i < log->readings.count && !track.after.time; i++) {
        int64_t time = log->readings.items[i].time - run->wall_offset;
        if (time > 0) /* the machine was up */
            track_add(&track, (uint64_t)time, log->readings.items[i].value);
    }
    struct track_marks marks;
    track_finish(&track, track.impossible ? "its readings are impossible; check the unit" : NULL,
                 &marks);
    mark(importer, METRIHOST_MARK_ESTIMATE, marks.estimate);
    mark(importer, METRIHOST_MARK_PARTIAL, marks.partial);
    mark(importer, METRIHOST_MARK_INVALID, marks.invalid);
}

static void add_meter(struct importer *importer)
{
    const struct meter_spec *spec = importer->request->spec;
    AUTO_FREE char *about = xasprintf("Imported from %s, column %s", importer->request->file,
                                      importer->request->log->column);
    AUTO_FREE char *valid = text_as_utf8(about);
    const char *description = texts_keep(&importer->texts, valid);
    size_t first = importer->amendment.series.count;
    const char *suffix = spec->unit.kind == METER_POWER ? METER_ENERGY_SUFFIX : "";
    if (spec->unit.kind != METER_ENERGY)
        add_series(importer, spec->name, meter_spec_unit(spec), ENERGY_NONE, description);
    if (spec->unit.kind != METER_LEVEL)
        add_series(importer, texts_format(&importer->texts, "%s%s", spec->name, suffix), "J",
                   ENERGY_APART, description);
    for (size_t i = first; i < importer->amendment.series.count; i++) {
        struct added_series *series = &importer->amendment.series.items[i];
        importer->outputs[series->metric.energy ? TRACK_JOULES : TRACK_LEVEL] = series;
    }
    follow_log(importer);
}

/* The list that was given; or an earlier import's; or the meter, if the run has no total. */
static const char *choice_of_total(struct importer *importer)
{
    const struct import_request *request = importer->request;
    AUTO_FREE char *given = strings_join(request->energy_from, ",");
    if (request->energy_from->count)
        return texts_keep(&importer->texts, given);
    array_for_each (series, &importer->trace->series)
        if ((*series)->energy == ENERGY_TOTAL)
            return strcmp((*series)->source, IMPORT_SOURCE) == 0
                       ? facts_text(&importer->trace->runs.items[0]->facts, FACT_ENERGY_FROM)
                       : NULL;
    return request->spec->unit.kind == METER_LEVEL ? NULL : request->spec->name;
}

static int choose_parts(struct importer *importer, const char *name)
{
    struct amendment *amendment = &importer->amendment;
    bool found = false;
    array_for_each (series, &amendment->series) {
        if (series->metric.energy && energy_choice_names(name, series->metric.name)) {
            series->metric.energy = ENERGY_IN_TOTAL;
            found = true;
        }
    }
    int error = 0;
    for (size_t i = 0; !error && i < importer->trace->series.count; i++) {
        const struct trace_series *series = importer->trace->series.items[i];
        const char *metric = series->metric->name;
        if (!series->energy || series->energy == ENERGY_TOTAL || series->scope != SCOPE_HOST ||
            strcmp(series->source, IMPORT_SOURCE) == 0 || strcmp(metric, RECORDED_ENERGY) == 0 ||
            !energy_choice_names(name, metric))
            continue;
        found = true;
        if (strings_contain(&amendment->in_total, metric))
            continue;
        strings_add(&amendment->in_total, metric);
        error = read_series(importer, series, array_push(&importer->recorded));
    }
    return found ? error : fail(ENOENT, "--energy-from: it has no domain of energy '%s'", name);
}

static int by_time(const void *left, const void *right)
{
    const struct track_point *a = left, *b = right;
    return COMPARE(a->time, b->time);
}

static const char *reason_of(struct importer *importer, const struct added_series *part,
                             const char *reason)
{
    return reason ? texts_format(&importer->texts, "%s: %s", part->metric.name, reason) : NULL;
}

/* Gives the total the part's steps, for add_total to sum. */
static void add_part(struct importer *importer, struct added_series *total,
                     const struct added_series *part)
{
    const struct track_point *points = part->points.items;
    for (size_t i = 0; i < part->points.count; i++)
        *array_push(&total->points) =
            (struct track_point){points[i].time, i ? points[i].value - points[i - 1].value : 0};
    quality_add(&total->quality,
                &(struct quality){.estimate = reason_of(importer, part, part->quality.estimate),
                                  .partial = reason_of(importer, part, part->quality.partial),
                                  .invalid = reason_of(importer, part, part->quality.invalid),
                                  .coverage = NAN});
}

static int add_total(struct importer *importer, const char *list)
{
    struct amendment *amendment = &importer->amendment;
    amendment->energy_from = list;
    array_for_each (series, &amendment->series)
        if (series->metric.energy)
            series->metric.energy = ENERGY_APART;
    CLEANUP(strings_free) struct strings names = {0};
    strings_split(&names, list, ",");
    array_for_each (name, &names) {
        int error = choose_parts(importer, *name);
        if (error)
            return error;
    }
    add_series(importer, "energy", "J", ENERGY_TOTAL,
               "Energy of the domains that count towards the total");
    struct added_series *total = &amendment->series.items[amendment->series.count - 1];
    array_for_each (part, &amendment->series)
        if (part->metric.energy == ENERGY_IN_TOTAL)
            add_part(importer, total, part);
    array_for_each (part, &importer->recorded)
        add_part(importer, total, part);
    array_sort(&total->points, by_time);
    struct track_point *points = total->points.items;
    for (size_t i = 1; i < total->points.count; i++)
        points[i].value += points[i - 1].value;
    return 0;
}

int import_into(const char *path, const struct import_request *request)
{
    CLEANUP(importer_free) struct importer importer = {.request = request};
    int error = open_job(&importer, path);
    if (error)
        return error;
    /* That of the node, if the job has one. */
    AUTO_FREE char *anchor = xstrdup(importer.job.runs.items->anchor);
    if ((error = trace_open(anchor, &importer.trace)) || (error = keep_other_imports(&importer)))
        return error;
    add_meter(&importer);
    const char *list = choice_of_total(&importer);
    if (list && (error = add_total(&importer, list)))
        return error;
    return amend_run(dirname(anchor), &importer.amendment);
}
