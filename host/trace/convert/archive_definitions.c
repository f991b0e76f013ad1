#include "common/clock.h"
#include "model/series.h"
#include "trace/convert/archive.h"
#include "trace/convert/finish.h"

enum { ROOT_NODE, HOST_NODE };

/* Some readers refuse a definition with two properties of one name. */
static OTF2_StringRef property_name(struct archive_writer *archive, const char *key)
{
    AUTO_FREE char *name = property_repeats(key)
                               ? xasprintf(PROPERTY_PREFIX "%s#%u", key, archive->repeats++)
                               : xasprintf(PROPERTY_PREFIX "%s", key);
    return archive_string(archive, name);
}

static void define_group_property(struct archive_writer *archive, OTF2_LocationGroupRef group,
                                  const char *key, const char *value)
{
    OTF2_StringRef name = property_name(archive, key);
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(
        archive->strings.writer, group, name, OTF2_TYPE_STRING,
        (OTF2_AttributeValue){.stringRef = archive_string(archive, value)});
}

void archive_define_location_property(struct archive_writer *archive, OTF2_LocationRef location,
                                      const char *key, OTF2_StringRef value)
{
    OTF2_GlobalDefWriter_WriteLocationProperty(archive->strings.writer, location,
                                               property_name(archive, key), OTF2_TYPE_STRING,
                                               (OTF2_AttributeValue){.stringRef = value});
}

static void define_run(struct archive_writer *archive)
{
    const struct recording *recording = archive->recording;
    OTF2_StringRef machine = archive_string(archive, "machine");
    OTF2_GlobalDefWriter *otf2 = archive->strings.writer;
    OTF2_GlobalDefWriter_WriteClockProperties(otf2, NS_PER_S, recording->header.time,
                                              recording->latest - recording->header.time,
                                              recording->header.wall_time);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(otf2, ROOT_NODE, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    OTF2_StringRef host =
        archive_string(archive, facts_text(&recording->facts, FACT_MACHINE_HOSTNAME));
    OTF2_GlobalDefWriter_WriteSystemTreeNode(otf2, HOST_NODE, host, archive_string(archive, "node"),
                                             ROOT_NODE);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(otf2, ROOT_NODE,
                                                   OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(otf2, HOST_NODE,
                                                   OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);

    const char *name = facts_text(&recording->facts, FACT_ARGUMENT);
    OTF2_GlobalDefWriter_WriteLocationGroup(
        otf2, LAYOUT_RUN_GROUP,
        archive_string(archive, name ? name : facts_text(&recording->facts, FACT_TARGET)),
        OTF2_LOCATION_GROUP_TYPE_PROCESS, HOST_NODE, OTF2_UNDEFINED_LOCATION_GROUP);
    define_group_property(archive, LAYOUT_RUN_GROUP, FACT_ROLE, "run");
    array_for_each (fact, &recording->facts)
        if (property_repeats(fact->key) || facts_text(&recording->facts, fact->key) == fact->value)
            define_group_property(archive, LAYOUT_RUN_GROUP, fact->key, fact->value);
    array_for_each (problem, &recording->problems) {
        problem_encode(archive_begin_json(archive), problem);
        define_group_property(archive, LAYOUT_RUN_GROUP, FACT_PROBLEM, archive_end_json(archive));
    }
    size_t done = 0;
    for (const char *tasks; (tasks = archive_next_tasks(archive, &done));)
        define_group_property(archive, LAYOUT_RUN_GROUP, FACT_TASKS, tasks);
    done = 0;
    for (const char *threads; (threads = archive_next_short_threads(archive, &done));)
        define_group_property(archive, LAYOUT_RUN_GROUP, FACT_SHORT_THREADS, threads);
}

static void define_process(struct archive_writer *archive, OTF2_LocationGroupRef group,
                           const struct layout_process *process)
{
    OTF2_GlobalDefWriter_WriteLocationGroup(
        archive->strings.writer, group, archive_string(archive, process->name),
        OTF2_LOCATION_GROUP_TYPE_PROCESS, HOST_NODE, LAYOUT_RUN_GROUP);
    AUTO_FREE char *pid = xasprintf("%d", process->pid);
    define_group_property(archive, group, PROPERTY_PID, pid);
}

struct series_note archive_series_note(const struct recorded_stream *stream,
                                       const struct recorded_column *column)
{
    struct series_note note = {
        .metric = column->metric->name,
        .source = column->metric->origin.source,
        .scope = stream->scope,
        .pid = stream->pid,
        .quality = column->quality,
        .is_peak = column->metric->is_peak,
        .energy = column->metric->energy,
    };
    if (note.energy == ENERGY_IN_TOTAL && (stream->scope != SCOPE_HOST || column->is_dead))
        note.energy = ENERGY_APART;
    return note;
}

static void define_series(struct archive_writer *archive, OTF2_LocationRef location,
                          const struct recorded_stream *stream,
                          const struct recorded_column *column)
{
    struct series_note note = archive_series_note(stream, column);
    series_note_encode(archive_begin_json(archive), &note);
    archive_define_location_property(archive, location, PROPERTY_SERIES,
                                     archive_string(archive, archive_end_json(archive)));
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
            quality_add(&gathered->quality, &column->quality);
        }
    }
    return true;
}

static void define_location(struct archive_writer *archive, OTF2_LocationRef id,
                            const struct layout_location *location)
{
    bool is_thread = location->scope == SCOPE_THREAD;
    archive->repeats = 0;
    OTF2_GlobalDefWriter_WriteLocation(
        archive->strings.writer, id, archive_string(archive, location->name),
        is_thread || location->has_stacks ? OTF2_LOCATION_TYPE_CPU_THREAD
                                          : OTF2_LOCATION_TYPE_METRIC,
        location->event_count, is_thread ? location->process_group : LAYOUT_RUN_GROUP);
    if (is_thread) {
        AUTO_FREE char *tid = xasprintf("%d", location->streams.items[0]->tid);
        archive_define_location_property(archive, id, PROPERTY_TID, archive_string(archive, tid));
    }
    for (size_t s = 0; s < location->streams.count; s++) {
        const struct recorded_stream *stream = location->streams.items[s];
        for (size_t i = 0; i < stream->column_count; i++) {
            struct recorded_column column = stream->columns[i];
            if (gather_column(location, s, &column))
                define_series(archive, id, stream, &column);
        }
    }
    archive_calls_define_trees(archive, id);
}

static void define_member(struct archive_writer *archive, const struct metric *metric)
{
    OTF2_StringRef name = archive_string(archive, metric->name);
    OTF2_StringRef description = archive_string(archive, metric->description);
    struct member_format format = metric_to_otf2(metric);
    OTF2_GlobalDefWriter_WriteMetricMember(
        archive->strings.writer, (OTF2_MetricMemberRef)metric->index, name, description,
        OTF2_METRIC_TYPE_OTHER, format.mode, format.type, format.base, metric->exponent,
        archive_string(archive, metric->unit));
}

static void define_metric_ref(struct archive_writer *archive, OTF2_MetricRef id,
                              const struct archive_metric_ref *ref)
{
    if (ref->members) {
        OTF2_GlobalDefWriter_WriteMetricClass(
            archive->strings.writer, id, ref->member_count, ref->members, OTF2_METRIC_ASYNCHRONOUS,
            ref->on_threads ? OTF2_RECORDER_KIND_CPU : OTF2_RECORDER_KIND_ABSTRACT);
        return;
    }
    const struct layout_location *recorder = &archive->layout.locations.items[ref->recorder];
    bool is_node = recorder->scope == SCOPE_HOST || recorder->scope == SCOPE_ONCE;
    uint64_t node = recorder->scope == SCOPE_HOST ? HOST_NODE : ROOT_NODE;
    uint64_t group = recorder->scope == SCOPE_PROCESS ? recorder->process_group : LAYOUT_RUN_GROUP;
    OTF2_GlobalDefWriter_WriteMetricInstance(
        archive->strings.writer, id, ref->class_ref, ref->recorder,
        is_node ? OTF2_SCOPE_SYSTEM_TREE_NODE : OTF2_SCOPE_LOCATION_GROUP, is_node ? node : group);
}

int archive_write_definitions(struct archive_writer *archive)
{
    const struct layout *layout = &archive->layout;

    define_run(archive);
    for (uint32_t i = 0; i < layout->processes.count; i++)
        define_process(archive, i + 1, &layout->processes.items[i]);
    conversion_enter(STAGE_DEFINITIONS, layout->locations.count * WORK_OF_A_FILE);
    for (size_t i = 0; i < layout->locations.count; i++) {
        define_location(archive, i, &layout->locations.items[i]);
        int error = conversion_advance(WORK_OF_A_FILE);
        if (error)
            return error;
    }
    array_for_each (metric, &archive->recording->metrics)
        define_member(archive, *metric);
    for (uint32_t i = 0; i < archive->metric_refs.count; i++)
        define_metric_ref(archive, i, &archive->metric_refs.items[i]);

    OTF2_StringRef restart = property_name(archive, PROPERTY_RESTART);
    OTF2_GlobalDefWriter_WriteAttribute(archive->strings.writer, ARCHIVE_RESTART_ATTRIBUTE, restart,
                                        archive_string(archive, "The value is a new baseline"),
                                        OTF2_TYPE_UINT8);
    archive_calls_define(archive);
    archive_stacks_define(archive);
    OTF2_Archive_CloseGlobalDefWriter(archive->otf2, archive->strings.writer);
    return 0;
}
