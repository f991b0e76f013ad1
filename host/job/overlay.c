/*
 * Score-P's archive is copied as it is, and each of our sources becomes one more METRIC location
 * in it, as a metric plugin's would be. libotf2.h lets no trace be read while one is written, so
 * the samples wait in a scratch file.
 */
#include "job/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/quantity.h"
#include "common/clock.h"
#include "common/fail.h"
#include "model/series.h"

/* In the scratch file, its class's values follow. */
struct spooled_sample {
    uint64_t time;
    uint32_t instance; /* in its source */
    uint32_t is_restart;
};

struct overlay_instance {
    const struct trace_class *metric_class;
    OTF2_MetricScope scope_type;
    uint64_t scope;
};

struct overlay_source {
    const struct trace_location *location;
    OTF2_LocationGroupRef group;
    enum scope run_scope; /* what the run comes to in Score-P's terms: a process, or the host */
    uint64_t samples;
    ARRAY(struct overlay_instance) instances;
};

struct overlay {
    struct scorep_trace scorep;
    const char *folder;
    int folder_fd;
    FILE *scratch;
    ARRAY(struct trace *) traces;
    ARRAY(struct overlay_source) sources;
    struct overlay_place place; /* of the run in hand */
    struct scorep_clock clock;  /* of the result */
    double error_ns;
    char *alignment, *lack; /* in words; the latter is NULL if every node has a run */
    bool leaves_series_out;
    /* While writing. */
    struct otf2_strings strings;
    struct scorep_ids ids;
    ARRAY(const struct metric *) members; /* ours, in the order of their ids */
    struct strings member_names;
};

static bool is_carried(void *context, const struct trace_location *location)
{
    struct overlay *overlay = context;
    bool is_wide = location->series.count && location->series.items[0]->scope >= SCOPE_RUN;
    overlay->leaves_series_out |= location->series.count && !is_wide;
    return is_wide;
}

static int add_source(void *context, const struct trace_location *location)
{
    struct overlay *overlay = context;
    *array_push(&overlay->sources) = (struct overlay_source){
        .location = location,
        .group = overlay->place.process->group,
        .run_scope = overlay->place.is_alone ? SCOPE_PROCESS : SCOPE_HOST,
    };
    return 0;
}

static enum scope scope_of(const struct overlay_source *source, const struct trace_series *series)
{
    return series->scope == SCOPE_RUN ? source->run_scope : series->scope;
}

static uint32_t find_instance(const struct overlay *overlay, struct overlay_source *source,
                              const struct trace_sample *sample)
{
    for (uint32_t i = 0; i < source->instances.count; i++)
        if (source->instances.items[i].metric_class == sample->metric_class)
            return i;
    struct overlay_instance *instance = array_push(&source->instances);
    *instance = (struct overlay_instance){.metric_class = sample->metric_class,
                                          .scope_type = OTF2_SCOPE_SYSTEM_TREE_NODE,
                                          .scope = overlay->place.process->node};
    enum scope scope = scope_of(source, sample->series[0]);
    if (scope == SCOPE_ONCE)
        instance->scope = overlay->scorep.root;
    if (scope == SCOPE_PROCESS) {
        instance->scope_type = OTF2_SCOPE_LOCATION_GROUP;
        instance->scope = source->group;
    }
    return (uint32_t)source->instances.count - 1;
}

static int spool_sample(void *context, const struct trace_sample *sample)
{
    struct overlay *overlay = context;
    struct overlay_source *source = array_last(&overlay->sources);
    struct spooled_sample spooled = {.time = overlay_place_time(&overlay->place, sample->time),
                                     .instance = find_instance(overlay, source, sample),
                                     .is_restart = sample->restart};
    overlay->clock.start = MIN(overlay->clock.start, spooled.time);
    overlay->clock.end = MAX(overlay->clock.end, spooled.time);
    source->samples++;
    fwrite_unlocked(&spooled, sizeof spooled, 1, overlay->scratch);
    fwrite_unlocked(sample->values, sizeof *sample->values, sample->count, overlay->scratch);
    return 0;
}

static int spool_run(struct overlay *overlay, const struct stored_job *job,
                     const struct job_run *run)
{
    struct trace **trace = array_push(&overlay->traces);
    overlay_place_free(&overlay->place);
    overlay->place = (struct overlay_place){0};
    int error = trace_open(run->anchor, trace);
    if (error || (error = overlay_place_find(&overlay->place, &overlay->scorep, job, run,
                                             &(*trace)->runs.items[0]->facts)))
        return error;
    overlay->error_ns = fmax(overlay->error_ns, overlay->place.error_ns);
    error = trace_read(*trace, &(struct trace_visitor){.context = overlay,
                                                       .wants = is_carried,
                                                       .begin_location = add_source,
                                                       .sample = spool_sample});
    trace_rest(*trace);
    return error;
}

/* The result may begin before Score-P's trace. The last run's wall clock gives its date. */
static void find_date(struct overlay *overlay, const struct job_run *last)
{
    struct scorep_clock *clock = &overlay->clock;
    int64_t ticks = (int64_t)(clock->start - overlay_place_time(&overlay->place, last->span_start));
    int64_t ns = llround((double)ticks * NS_PER_S / (double)clock->resolution);
    clock->date = last->span_start + (uint64_t)last->wall_offset + (uint64_t)ns;
}

static bool is_same_member(const struct metric *a, const struct metric *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->unit, b->unit) == 0 &&
           metric_same_format(a, b);
}

/* Notes know a member by its name, so no two may share one. */
static char *unique_name(const struct overlay *overlay, const char *wanted)
{
    char *name = xstrdup(wanted);
    while (strings_contain(&overlay->scorep.metric_names, name) ||
           strings_contain(&overlay->member_names, name)) {
        AUTO_FREE char *taken = name;
        name = xasprintf("metrihost:%s", taken);
    }
    return name;
}

/* Returns its place among ours. */
static size_t define_member(struct overlay *overlay, const struct metric *metric)
{
    for (size_t i = 0; i < overlay->members.count; i++)
        if (is_same_member(overlay->members.items[i], metric))
            return i;
    AUTO_FREE char *text = unique_name(overlay, metric->name);
    strings_add(&overlay->member_names, text);
    *array_push(&overlay->members) = metric;
    OTF2_MetricMemberRef id = (OTF2_MetricMemberRef)overlay->ids.member++;
    OTF2_StringRef name = otf2_strings_ref(&overlay->strings, text);
    OTF2_StringRef description = otf2_strings_ref(&overlay->strings, metric->description);
    OTF2_StringRef unit = otf2_strings_ref(&overlay->strings, metric->unit);
    struct member_format format = metric_to_otf2(metric);
    OTF2_GlobalDefWriter_WriteMetricMember(overlay->strings.writer, id, name, description,
                                           OTF2_METRIC_TYPE_OTHER, format.mode, format.type,
                                           format.base, metric->exponent, unit);
    return overlay->members.count - 1;
}

/* Takes two ids: its class's, and then its own. */
static void define_instance(struct overlay *overlay, OTF2_LocationRef recorder,
                            const struct overlay_instance *instance)
{
    OTF2_MetricMemberRef members[UINT8_MAX];
    uint8_t count = 0;
    array_for_each (metric, &instance->metric_class->metrics)
        members[count++] = (OTF2_MetricMemberRef)(overlay->scorep.free_ids.member +
                                                  define_member(overlay, *metric));
    OTF2_MetricRef class_id = (OTF2_MetricRef)overlay->ids.metric++;
    OTF2_GlobalDefWriter_WriteMetricClass(overlay->strings.writer, class_id, count, members,
                                          OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_ABSTRACT);
    OTF2_GlobalDefWriter_WriteMetricInstance(overlay->strings.writer,
                                             (OTF2_MetricRef)overlay->ids.metric++, class_id,
                                             recorder, instance->scope_type, instance->scope);
}

/* The notes keep the marks, and say which metrics are energy. */
static void define_note(struct overlay *overlay, OTF2_LocationRef location,
                        const struct overlay_source *source, const struct trace_series *series)
{
    size_t member = define_member(overlay, series->metric);
    struct series_note note = {.metric = overlay->member_names.items[member],
                               .source = series->source,
                               .scope = scope_of(source, series),
                               .quality = series->quality,
                               .is_peak = series->metric->is_peak,
                               .energy = series->energy};
    if (!note.quality.partial)
        note.quality.partial = overlay->lack;
    AUTO_FREE char *key = xasprintf(PROPERTY_PREFIX PROPERTY_SERIES "#%zu", series->slot);
    AUTO_FREE char *text = series_note_text(&note);
    OTF2_StringRef name = otf2_strings_ref(&overlay->strings, key);
    OTF2_GlobalDefWriter_WriteLocationProperty(
        overlay->strings.writer, location, name, OTF2_TYPE_STRING,
        (OTF2_AttributeValue){.stringRef = otf2_strings_ref(&overlay->strings, text)});
}

static int write_samples(struct overlay *overlay, OTF2_EvtWriter *writer,
                         const struct overlay_source *source, uint64_t first_metric)
{
    OTF2_AttributeList *attributes = must(OTF2_AttributeList_New());
    uint64_t written = 0;
    for (struct spooled_sample spooled; written < source->samples; written++) {
        if (fread_unlocked(&spooled, sizeof spooled, 1, overlay->scratch) != 1)
            break;
        const struct trace_class *metric_class =
            source->instances.items[spooled.instance].metric_class;
        uint8_t count = (uint8_t)metric_class->metrics.count;
        OTF2_MetricValue values[UINT8_MAX];
        OTF2_Type types[UINT8_MAX];
        if (fread_unlocked(values, sizeof *values, count, overlay->scratch) != count)
            break;
        for (uint8_t i = 0; i < count; i++)
            types[i] = value_otf2_types[metric_class->metrics.items[i]->type];
        if (spooled.is_restart)
            OTF2_AttributeList_AddUint8(attributes, (OTF2_AttributeRef)overlay->ids.attribute, 1);
        OTF2_MetricRef instance = (OTF2_MetricRef)first_metric + 2 * spooled.instance + 1;
        OTF2_EvtWriter_Metric(writer, attributes, spooled.time, instance, count, types, values);
    }
    OTF2_AttributeList_Delete(attributes);
    return written == source->samples ? 0 : fail(EIO, "cannot read the scratch file back");
}

static int write_source(struct overlay *overlay, OTF2_Archive *archive,
                        const struct overlay_source *source)
{
    OTF2_LocationRef id = overlay->ids.location++;
    AUTO_FREE char *name = xasprintf("metrihost %s", source->location->name);
    OTF2_GlobalDefWriter_WriteLocation(overlay->strings.writer, id,
                                       otf2_strings_ref(&overlay->strings, name),
                                       OTF2_LOCATION_TYPE_METRIC, source->samples, source->group);
    uint64_t first_metric = overlay->ids.metric;
    array_for_each (instance, &source->instances)
        define_instance(overlay, id, instance);
    array_for_each (series, &source->location->series)
        define_note(overlay, id, source, *series);

    OTF2_Archive_CloseDefWriter(archive,
                                OTF2_Archive_GetDefWriter(archive, otf2_write_file_id(id)));
    OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive, otf2_write_file_id(id));
    int error = write_samples(overlay, writer, source, first_metric);
    OTF2_Archive_CloseEvtWriter(archive, writer);
    if (error || (error = otf2_write_name_file(overlay->folder_fd, id, "def")))
        return error;
    return otf2_write_name_file(overlay->folder_fd, id, "evt");
}

static int fill(OTF2_Archive *archive, void *context)
{
    struct overlay *overlay = context;
    const struct scorep_clock *clock = &overlay->clock;
    OTF2_GlobalDefWriter *writer = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_GlobalDefWriter_WriteClockProperties(writer, clock->resolution, clock->start,
                                              clock->end - clock->start, clock->date);
    int error = scorep_trace_copy(&overlay->scorep, archive, overlay->folder);
    if (error)
        return error;
    OTF2_Archive_SetProperty(archive, "METRIHOST::ALIGNMENT", overlay->alignment, true);

    overlay->ids = overlay->scorep.free_ids;
    overlay->strings =
        (struct otf2_strings){.writer = writer, .count = (uint32_t)overlay->ids.string};
    OTF2_StringRef restart = otf2_strings_ref(&overlay->strings, PROPERTY_PREFIX PROPERTY_RESTART);
    OTF2_GlobalDefWriter_WriteAttribute(writer, (OTF2_AttributeRef)overlay->ids.attribute, restart,
                                        restart, OTF2_TYPE_UINT8);
    OTF2_Archive_OpenDefFiles(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    array_for_each (source, &overlay->sources)
        if ((error = write_source(overlay, archive, source)))
            return error;
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_CloseDefFiles(archive);
    OTF2_Archive_CloseGlobalDefWriter(archive, writer);
    return 0;
}

static void describe(struct overlay *overlay, const struct stored_job *job, struct strings *remarks)
{
    overlay->alignment =
        xasprintf("the clocks are lined up to within %.2g us, by Score-P's timer %s%s",
                  overlay->error_ns / NS_PER_US, overlay->place.timer,
                  job->host_count > 1 ? "; between nodes, Score-P's own offsets hold" : "");
    strings_add(remarks, overlay->alignment);
    const char *host = overlay_unmeasured_host(&overlay->scorep, job);
    if (host)
        overlay->lack = xasprintf("Score-P's trace has a node that was not recorded: %s", host);
    else if (job->missing)
        overlay->lack = xasprintf("the job is without %s", job->missing);
    if (overlay->lack)
        strings_add(remarks, overlay->lack);
    if (overlay->leaves_series_out)
        strings_add(remarks, "the series of single threads and processes are left out");
}

static int open_scratch(struct overlay *overlay)
{
    AUTO_FREE char *path = xasprintf("%s/scratch", overlay->folder);
    overlay->folder_fd = open(overlay->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    overlay->scratch = overlay->folder_fd < 0 ? NULL : fopen(path, "w+xe");
    return overlay->scratch && unlink(path) == 0 ? 0 : fail(errno, "%m");
}

static void overlay_free(struct overlay *overlay)
{
    array_for_each (source, &overlay->sources)
        free(source->instances.items);
    array_for_each (trace, &overlay->traces)
        trace_close(trace);
    if (overlay->scratch)
        fclose(overlay->scratch);
    files_close(&overlay->folder_fd);
    scorep_trace_free(&overlay->scorep);
    overlay_place_free(&overlay->place);
    otf2_strings_free(&overlay->strings);
    free(overlay->sources.items);
    free(overlay->traces.items);
    free(overlay->members.items);
    strings_free(&overlay->member_names);
    free(overlay->alignment);
    free(overlay->lack);
}

int overlay_write(const struct stored_job *job, const char *scorep_path, const char *folder,
                  struct strings *remarks)
{
    CLEANUP(overlay_free) struct overlay overlay = {.folder = folder, .folder_fd = -1};
    int error = scorep_trace_open(&overlay.scorep, scorep_path);
    if (error || (error = open_scratch(&overlay)))
        return error;
    overlay.clock = overlay.scorep.clock;
    array_for_each (run, &job->runs)
        if ((error = spool_run(&overlay, job, run)))
            return error;
    if (ferror(overlay.scratch) || fseek(overlay.scratch, 0, SEEK_SET) < 0)
        return fail(errno, "%m");
    find_date(&overlay, array_last(&job->runs));
    describe(&overlay, job, remarks);
    return otf2_write_foreign(folder, overlay.scorep.event_chunk_size,
                              overlay.scorep.definition_chunk_size, fill, &overlay);
}
