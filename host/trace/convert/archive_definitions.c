#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "model/facts.h"
#include "trace/convert/archive_calls.h"
#include "trace/convert/progress.h"

enum { ROOT_NODE, HOST_NODE };

static const OTF2_MetricMode modes[] = {
    [SCOREP_METRIC_MODE_ACCUMULATED_START] = OTF2_METRIC_ACCUMULATED_START,
    [SCOREP_METRIC_MODE_ACCUMULATED_POINT] = OTF2_METRIC_ACCUMULATED_POINT,
    [SCOREP_METRIC_MODE_ACCUMULATED_LAST] = OTF2_METRIC_ACCUMULATED_LAST,
    [SCOREP_METRIC_MODE_ACCUMULATED_NEXT] = OTF2_METRIC_ACCUMULATED_NEXT,
    [SCOREP_METRIC_MODE_ABSOLUTE_POINT] = OTF2_METRIC_ABSOLUTE_POINT,
    [SCOREP_METRIC_MODE_ABSOLUTE_LAST] = OTF2_METRIC_ABSOLUTE_LAST,
    [SCOREP_METRIC_MODE_ABSOLUTE_NEXT] = OTF2_METRIC_ABSOLUTE_NEXT,
    [SCOREP_METRIC_MODE_RELATIVE_POINT] = OTF2_METRIC_RELATIVE_POINT,
    [SCOREP_METRIC_MODE_RELATIVE_LAST] = OTF2_METRIC_RELATIVE_LAST,
    [SCOREP_METRIC_MODE_RELATIVE_NEXT] = OTF2_METRIC_RELATIVE_NEXT,
};
static const char *const mark_names[MARK_COUNT] = {
    [NOTE_ESTIMATE] = "estimate", [NOTE_PARTIAL] = "partial", [NOTE_INVALID] = "invalid"};
static const char *const severity_names[] = {
    [METRIHOST_NOTE] = "note", [METRIHOST_WARNING] = "warning", [METRIHOST_LOSS] = "loss"};

struct definer {
    const struct archive *archive;
    const struct recording *recording;
    OTF2_GlobalDefWriter *otf2;
    struct otf2_strings *strings;
    unsigned repeats; /* numbered properties so far, of the definition in hand */
};

static OTF2_StringRef string(struct definer *definer, const char *text)
{
    return otf2_strings_ref(definer->strings, text ? text : "");
}

static bool is_repeated(const char *key)
{
    static const char *const keys[] = {"argument", "formula", "problem", "series", "call"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

/* Some readers refuse a definition with two properties of one name. */
static OTF2_StringRef property_name(struct definer *definer, const char *key)
{
    AUTO_FREE char *name = is_repeated(key) ? xasprintf("metrihost::%s#%u", key, definer->repeats++)
                                            : xasprintf("metrihost::%s", key);
    return string(definer, name);
}

static void define_group_property(struct definer *definer, OTF2_LocationGroupRef group,
                                  const char *key, const char *value)
{
    OTF2_StringRef name = property_name(definer, key);
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(
        definer->otf2, group, name, OTF2_TYPE_STRING,
        (OTF2_AttributeValue){.stringRef = string(definer, value)});
}

static void define_location_property(struct definer *definer, OTF2_LocationRef location,
                                     const char *key, const char *value)
{
    OTF2_StringRef name = property_name(definer, key);
    OTF2_GlobalDefWriter_WriteLocationProperty(
        definer->otf2, location, name, OTF2_TYPE_STRING,
        (OTF2_AttributeValue){.stringRef = string(definer, value)});
}

static void define_run(struct definer *definer)
{
    const struct recording *recording = definer->recording;
    OTF2_GlobalDefWriter_WriteClockProperties(definer->otf2, NS_PER_S, recording->header.time,
                                              recording->latest - recording->header.time,
                                              recording->header.wall_time);
    OTF2_StringRef machine = string(definer, "machine");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definer->otf2, ROOT_NODE, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    OTF2_StringRef host = string(definer, recording_fact(recording, FACT_MACHINE_HOSTNAME));
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definer->otf2, HOST_NODE, host,
                                             string(definer, "node"), ROOT_NODE);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(definer->otf2, ROOT_NODE,
                                                   OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(definer->otf2, HOST_NODE,
                                                   OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);

    const char *name = recording_fact(recording, FACT_ARGUMENT);
    OTF2_GlobalDefWriter_WriteLocationGroup(
        definer->otf2, LAYOUT_RUN_GROUP,
        string(definer, name ? name : recording_fact(recording, FACT_TARGET)),
        OTF2_LOCATION_GROUP_TYPE_PROCESS, HOST_NODE, OTF2_UNDEFINED_LOCATION_GROUP);
    define_group_property(definer, LAYOUT_RUN_GROUP, "role", "run");
    array_for_each (fact, &recording->facts)
        if (is_repeated(fact->key) || recording_fact(recording, fact->key) == fact->value)
            define_group_property(definer, LAYOUT_RUN_GROUP, fact->key, fact->value);
    array_for_each (problem, &recording->problems) {
        json_object *object = must(json_object_new_object());
        json_set(object, "severity", json_text(severity_names[problem->severity]));
        json_set(object, "source", json_text(problem->source));
        json_set(object, "text", json_text(problem->text));
        define_group_property(definer, LAYOUT_RUN_GROUP, "problem", json_line(object));
        json_object_put(object);
    }
}

static void define_process(struct definer *definer, OTF2_LocationGroupRef group,
                           const struct layout_process *process)
{
    OTF2_GlobalDefWriter_WriteLocationGroup(definer->otf2, group, string(definer, process->name),
                                            OTF2_LOCATION_GROUP_TYPE_PROCESS, HOST_NODE,
                                            LAYOUT_RUN_GROUP);
    AUTO_FREE char *pid = xasprintf("%d", process->pid);
    define_group_property(definer, group, "pid", pid);
}

static void define_series(struct definer *definer, OTF2_LocationRef location,
                          const struct recorded_stream *stream,
                          const struct recorded_column *column)
{
    const struct recorded_metric *metric = column->metric;
    json_object *object = must(json_object_new_object());
    json_set(object, "metric", json_text(metric->name));
    json_set(object, "source", json_text(metric->source));
    json_set(object, "scope", json_text(scope_name(stream->scope)));
    if (stream->scope == SCOPE_PROCESS)
        json_set(object, "pid", json_object_new_int(stream->pid));
    if (column->missed)
        json_set(object, "missed", json_object_new_uint64(column->missed));
    for (size_t kind = 0; kind < MARK_COUNT; kind++)
        if (column->marks[kind])
            json_set(object, mark_names[kind], json_text(column->marks[kind]));
    if (column->coverage >= 0)
        json_set(object, "coverage", json_object_new_double(column->coverage));
    if (metric->traits & METRIHOST_TRAIT_PEAK)
        json_set(object, "peak", json_object_new_boolean(true));
    if (metric->is_energy_total)
        json_set(object, "energy", json_text("total"));
    else if (metric->traits & METRIHOST_TRAIT_IN_TOTAL && stream->scope == SCOPE_HOST &&
             !column->is_dead)
        json_set(object, "energy", json_text("in_total"));
    else if (metric->traits & METRIHOST_TRAIT_ENERGY)
        json_set(object, "energy", json_text("apart"));
    define_location_property(definer, location, "series", json_line(object));
    json_object_put(object);
}

/* A thread can hold a metric in several streams; its one note gathers theirs. */
static bool gather_column(const struct layout_location *location, size_t stream_index,
                          struct recorded_column *gathered)
{
    for (size_t s = 0; s < location->streams.count; s++) {
        const struct recorded_stream *other = location->streams.items[s];
        for (size_t i = 0; s != stream_index && i < other->column_count; i++) {
            const struct recorded_column *column = &other->columns[i];
            if (column->metric != gathered->metric || column->is_shadowed)
                continue;
            if (s < stream_index)
                return false;
            gathered->missed += column->missed;
            for (size_t kind = 0; kind < MARK_COUNT; kind++)
                if (!gathered->marks[kind])
                    gathered->marks[kind] = column->marks[kind];
        }
    }
    return true;
}

/* After exec a thread has another tree, whose ids follow those of the first. */
static void define_calls(struct definer *definer, OTF2_LocationRef id,
                         const struct layout_location *location)
{
    uint64_t first_id = 0;
    array_for_each (stream, &location->streams) {
        const struct recorded_caller *caller = (*stream)->caller;
        if (!caller)
            continue;
        AUTO_FREE bool *is_shown = xcalloc(caller->defined_count, sizeof *is_shown);
        for (uint32_t i = caller->defined_count - 1; i > 0; i--) {
            is_shown[i] |= caller->paths.items[i].totals.calls > 0;
            is_shown[caller->paths.items[i].parent] |= is_shown[i];
        }
        for (uint32_t i = 1; i < caller->defined_count; i++) {
            if (!is_shown[i])
                continue;
            json_object *object = archive_calls_describe(location, caller, i, first_id);
            OTF2_AttributeValue text = {.stringRef =
                                            otf2_strings_once(definer->strings, json_line(object))};
            OTF2_GlobalDefWriter_WriteLocationProperty(
                definer->otf2, id, property_name(definer, "call"), OTF2_TYPE_STRING, text);
            json_object_put(object);
        }
        first_id += caller->defined_count;
    }
}

static void define_location(struct definer *definer, OTF2_LocationRef id,
                            const struct layout_location *location)
{
    bool is_thread = location->scope == SCOPE_THREAD;
    definer->repeats = 0;
    OTF2_GlobalDefWriter_WriteLocation(
        definer->otf2, id, string(definer, location->name),
        is_thread ? OTF2_LOCATION_TYPE_CPU_THREAD : OTF2_LOCATION_TYPE_METRIC,
        location->event_count, is_thread ? location->process_group : LAYOUT_RUN_GROUP);
    if (is_thread) {
        AUTO_FREE char *tid = xasprintf("%d", location->streams.items[0]->tid);
        define_location_property(definer, id, "tid", tid);
    }
    for (size_t s = 0; s < location->streams.count; s++) {
        const struct recorded_stream *stream = location->streams.items[s];
        for (size_t i = 0; i < stream->column_count; i++) {
            struct recorded_column column = stream->columns[i];
            if (gather_column(location, s, &column))
                define_series(definer, id, stream, &column);
        }
    }
    define_calls(definer, id, location);
}

static void define_member(struct definer *definer, const struct recorded_metric *metric)
{
    OTF2_StringRef name = string(definer, metric->name);
    OTF2_StringRef description = string(definer, metric->description);
    OTF2_GlobalDefWriter_WriteMetricMember(
        definer->otf2, metric->index, name, description, OTF2_METRIC_TYPE_OTHER,
        modes[metric->mode], archive_value_type(metric),
        metric->base == SCOREP_METRIC_BASE_BINARY ? OTF2_BASE_BINARY : OTF2_BASE_DECIMAL,
        metric->exponent, string(definer, metric->unit));
}

static void define_metric_ref(struct definer *definer, OTF2_MetricRef id,
                              const struct archive_metric_ref *ref)
{
    if (ref->members) {
        OTF2_GlobalDefWriter_WriteMetricClass(
            definer->otf2, id, ref->member_count, ref->members, OTF2_METRIC_ASYNCHRONOUS,
            ref->on_threads ? OTF2_RECORDER_KIND_CPU : OTF2_RECORDER_KIND_ABSTRACT);
        return;
    }
    const struct layout_location *recorder =
        &definer->archive->layout.locations.items[ref->recorder];
    bool is_node = recorder->scope == SCOPE_HOST || recorder->scope == SCOPE_ONCE;
    uint64_t node = recorder->scope == SCOPE_HOST ? HOST_NODE : ROOT_NODE;
    uint64_t group = recorder->scope == SCOPE_PROCESS ? recorder->process_group : LAYOUT_RUN_GROUP;
    OTF2_GlobalDefWriter_WriteMetricInstance(
        definer->otf2, id, ref->class_ref, ref->recorder,
        is_node ? OTF2_SCOPE_SYSTEM_TREE_NODE : OTF2_SCOPE_LOCATION_GROUP, is_node ? node : group);
}

int archive_write_definitions(struct archive *archive)
{
    struct definer definer = {
        .archive = archive,
        .recording = archive->recording,
        .strings = archive_strings(archive),
    };
    definer.otf2 = definer.strings->writer;
    const struct layout *layout = &archive->layout;

    define_run(&definer);
    for (uint32_t i = 0; i < layout->processes.count; i++)
        define_process(&definer, i + 1, &layout->processes.items[i]);
    conversion_enter(STAGE_DEFINITIONS, layout->locations.count * WORK_OF_A_FILE);
    for (size_t i = 0; i < layout->locations.count; i++) {
        define_location(&definer, i, &layout->locations.items[i]);
        int error = conversion_advance(WORK_OF_A_FILE);
        if (error)
            return error;
    }
    array_for_each (metric, &archive->recording->metrics)
        define_member(&definer, *metric);
    for (uint32_t i = 0; i < archive->metric_refs.count; i++)
        define_metric_ref(&definer, i, &archive->metric_refs.items[i]);

    OTF2_StringRef restart = property_name(&definer, "restart");
    OTF2_GlobalDefWriter_WriteAttribute(definer.otf2, ARCHIVE_RESTART_ATTRIBUTE, restart,
                                        string(&definer, "The value is a new baseline"),
                                        OTF2_TYPE_UINT8);
    archive_calls_define(archive);
    OTF2_Archive_CloseGlobalDefWriter(archive->otf2, definer.otf2);
    return 0;
}
