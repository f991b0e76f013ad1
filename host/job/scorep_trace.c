#include "job/scorep_trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"
#include "job/stored_job.h"
#include "trace/read/reader_files.h"

#define SET(kind, callback) OTF2_GlobalDefReaderCallbacks_Set##kind##Callback(callbacks, callback)

static OTF2_CallbackCode use_id(uint64_t *first_free, uint64_t id)
{
    *first_free = MAX(*first_free, id + 1);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_clock(void *context, uint64_t resolution, uint64_t offset,
                                  uint64_t length, uint64_t date)
{
    struct scorep_trace *trace = context;
    trace->clock = (struct scorep_clock){
        .resolution = resolution, .start = offset, .end = offset + length, .date = date};
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_string(void *context, OTF2_StringRef id, const char *text)
{
    struct scorep_trace *trace = context;
    if (id == trace->texts.count)
        strings_add(&trace->texts, text);
    return use_id(&trace->free_ids.string, id);
}

static OTF2_CallbackCode on_attribute(void *context, OTF2_AttributeRef id, OTF2_StringRef name,
                                      OTF2_StringRef description, OTF2_Type type)
{
    return use_id(&((struct scorep_trace *)context)->free_ids.attribute, id);
}

static OTF2_CallbackCode on_node(void *context, OTF2_SystemTreeNodeRef id, OTF2_StringRef name,
                                 OTF2_StringRef class_name, OTF2_SystemTreeNodeRef parent)
{
    struct scorep_trace *trace = context;
    if (id == trace->node_names.count)
        *array_push(&trace->node_names) = name;
    if (parent == OTF2_UNDEFINED_SYSTEM_TREE_NODE)
        trace->root = id;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_group(void *context, OTF2_LocationGroupRef id, OTF2_StringRef name,
                                  OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                  OTF2_LocationGroupRef creator)
{
    struct scorep_trace *trace = context;
    if (type == OTF2_LOCATION_GROUP_TYPE_PROCESS)
        *array_push(&trace->processes) =
            (struct scorep_process){.group = id, .node = node, .location = OTF2_UNDEFINED_LOCATION};
    return OTF2_CALLBACK_SUCCESS;
}

static int by_group(const void *left, const void *right)
{
    const struct scorep_process *a = left, *b = right;
    return COMPARE(a->group, b->group);
}

static OTF2_CallbackCode on_location(void *context, OTF2_LocationRef id, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events,
                                     OTF2_LocationGroupRef group)
{
    struct scorep_trace *trace = context;
    *array_push(&trace->locations) = id;
    struct scorep_process *process = NULL;
    if (trace->processes.count)
        process = bsearch(&(struct scorep_process){.group = group}, trace->processes.items,
                          trace->processes.count, sizeof *process, by_group);
    if (process && process->location == OTF2_UNDEFINED_LOCATION)
        process->location = id;
    return use_id(&trace->free_ids.location, id);
}

static OTF2_CallbackCode on_member(void *context, OTF2_MetricMemberRef id, OTF2_StringRef name,
                                   OTF2_StringRef description, OTF2_MetricType type,
                                   OTF2_MetricMode mode, OTF2_Type value_type, OTF2_Base base,
                                   int64_t exponent, OTF2_StringRef unit)
{
    struct scorep_trace *trace = context;
    if (name < trace->texts.count)
        strings_add(&trace->metric_names, trace->texts.items[name]);
    return use_id(&trace->free_ids.member, id);
}

static OTF2_CallbackCode on_class(void *context, OTF2_MetricRef id, uint8_t count,
                                  const OTF2_MetricMemberRef *members,
                                  OTF2_MetricOccurrence occurrence, OTF2_RecorderKind kind)
{
    return use_id(&((struct scorep_trace *)context)->free_ids.metric, id);
}

static OTF2_CallbackCode on_instance(void *context, OTF2_MetricRef id, OTF2_MetricRef class_ref,
                                     OTF2_LocationRef recorder, OTF2_MetricScope scope_type,
                                     uint64_t scope)
{
    return use_id(&((struct scorep_trace *)context)->free_ids.metric, id);
}

/* The one reader finds the anchor, and says what is wrong with a damaged archive. */
static int find_anchor(struct scorep_trace *trace, const char *path)
{
    if (files_exist(path, "scorep.cfg") && !files_exist(path, "traces.otf2"))
        return fail(ENOENT, "%s has no trace; run the program with SCOREP_ENABLE_TRACING=true",
                    path);
    CLEANUP(trace_close) struct trace *model = NULL;
    int error = trace_open(path, &model);
    if (error)
        return error;
    if (trace_is_ours(model))
        return fail(EINVAL, "%s is a run of metrihost; --scorep takes Score-P's folder", path);
    array_for_each (location, &model->locations)
        if ((*location)->series.count) /* before any reading, only our notes make series */
            return fail(EINVAL, "%s has a run laid over it already; give Score-P's own", path);
    trace->anchor = xstrdup(model->path);
    return 0;
}

int scorep_trace_open(struct scorep_trace *trace, const char *path)
{
    int error = find_anchor(trace, path);
    if (error)
        return error;
    OTF2_Reader *reader = otf2_open(trace->anchor);
    if (!reader)
        return otf2_error_check();
    OTF2_Reader_GetChunkSize(reader, &trace->event_chunk_size, &trace->definition_chunk_size);
    OTF2_GlobalDefReaderCallbacks *callbacks = must(OTF2_GlobalDefReaderCallbacks_New());
    SET(ClockProperties, on_clock);
    SET(String, on_string);
    SET(Attribute, on_attribute);
    SET(SystemTreeNode, on_node);
    SET(LocationGroup, on_group);
    SET(Location, on_location);
    SET(MetricMember, on_member);
    SET(MetricClass, on_class);
    SET(MetricInstance, on_instance);
    otf2_read_definitions(reader, callbacks, trace);
    return otf2_error_check();
}

void scorep_trace_free(struct scorep_trace *trace)
{
    free(trace->anchor);
    free(trace->processes.items);
    free(trace->locations.items);
    free(trace->node_names.items);
    strings_free(&trace->metric_names);
    strings_free(&trace->texts);
}

const char *scorep_trace_host(const struct scorep_trace *trace,
                              const struct scorep_process *process)
{
    if (process->node >= trace->node_names.count)
        return "";
    OTF2_StringRef name = trace->node_names.items[process->node];
    return name < trace->texts.count ? trace->texts.items[name] : "";
}

static OTF2_CallbackCode on_offset(void *context, OTF2_TimeStamp time, int64_t offset,
                                   double deviation)
{
    struct clock_pairs *offsets = context;
    if (offsets->count == 0 || time > offsets->items[offsets->count - 1].from)
        *array_push(offsets) = (struct clock_pair){.from = time, .to = time + (uint64_t)offset};
    return OTF2_CALLBACK_SUCCESS;
}

int scorep_trace_offsets(const struct scorep_trace *trace, const struct scorep_process *process,
                         struct clock_pairs *offsets)
{
    AUTO_FREE char *path = otf2_location_file(trace->anchor, process->location, "def");
    if (access(path, F_OK) < 0)
        return 0; /* local definitions are optional */
    int error = reader_check_file(trace->anchor, path, &(uint64_t){0});
    if (error)
        return error;
    OTF2_Reader *reader = otf2_open(trace->anchor);
    if (!reader)
        return otf2_error_check();
    OTF2_Reader_SelectLocation(reader, process->location);
    OTF2_Reader_OpenDefFiles(reader);
    OTF2_DefReader *definitions = OTF2_Reader_GetDefReader(reader, process->location);
    OTF2_DefReaderCallbacks *callbacks = must(OTF2_DefReaderCallbacks_New());
    OTF2_DefReaderCallbacks_SetClockOffsetCallback(callbacks, on_offset);
    OTF2_Reader_RegisterDefCallbacks(reader, definitions, callbacks, offsets);
    OTF2_DefReaderCallbacks_Delete(callbacks);
    OTF2_Reader_ReadAllLocalDefinitions(reader, definitions, &(uint64_t){0});
    OTF2_Reader_Close(reader);
    return otf2_error_check();
}

/* Every kind of global definition in OTF2 3.0 but the clock's, with the types of its fields. */
// clang-format off
#define U8 uint8_t
#define U32 uint32_t
#define U64 uint64_t
#define VALUE OTF2_Type, OTF2_AttributeValue
#define ALL_KINDS(ROW)                                                                             \
    ROW(2, String, U32, const char *)                                                              \
    ROW(3, Paradigm, U8, U32, U8)                                                                  \
    ROW(4, ParadigmProperty, U8, U8, VALUE)                                                        \
    ROW(9, IoParadigm, U8, U32, U32, U8, U32, U8, const U8 *, const U8 *,                          \
        const OTF2_AttributeValue *)                                                               \
    ROW(4, Attribute, U32, U32, U32, U8)                                                           \
    ROW(4, SystemTreeNode, U32, U32, U32, U32)                                                     \
    ROW(4, SystemTreeNodeProperty, U32, U32, VALUE)                                                \
    ROW(2, SystemTreeNodeDomain, U32, U8)                                                          \
    ROW(5, LocationGroup, U32, U32, U8, U32, U32)                                                  \
    ROW(4, LocationGroupProperty, U32, U32, VALUE)                                                 \
    ROW(5, Location, U64, U32, U8, U64, U32)                                                       \
    ROW(4, LocationProperty, U64, U32, VALUE)                                                      \
    ROW(10, Region, U32, U32, U32, U32, U8, U8, U32, U32, U32, U32)                                \
    ROW(5, Callsite, U32, U32, U32, U32, U32)                                                      \
    ROW(3, Callpath, U32, U32, U32)                                                                \
    ROW(4, CallpathParameter, U32, U32, VALUE)                                                     \
    ROW(7, Group, U32, U32, U8, U8, U32, U32, const U64 *)                                         \
    ROW(9, MetricMember, U32, U32, U32, U8, U8, U8, U8, int64_t, U32)                              \
    ROW(5, MetricClass, U32, U8, const U32 *, U8, U8)                                              \
    ROW(5, MetricInstance, U32, U32, U64, U8, U64)                                                 \
    ROW(2, MetricClassRecorder, U32, U64)                                                          \
    ROW(5, Comm, U32, U32, U32, U32, U32)                                                          \
    ROW(6, InterComm, U32, U32, U32, U32, U32, U32)                                                \
    ROW(3, Parameter, U32, U32, U8)                                                                \
    ROW(4, RmaWin, U32, U32, U32, U32)                                                             \
    ROW(4, CartDimension, U32, U32, U32, U8)                                                       \
    ROW(5, CartTopology, U32, U32, U32, U8, const U32 *)                                           \
    ROW(4, CartCoordinate, U32, U32, U8, const U32 *)                                              \
    ROW(3, SourceCodeLocation, U32, U32, U32)                                                      \
    ROW(4, CallingContext, U32, U32, U32, U32)                                                     \
    ROW(4, CallingContextProperty, U32, U32, VALUE)                                                \
    ROW(6, InterruptGenerator, U32, U32, U8, U8, int64_t, U64)                                     \
    ROW(4, IoFileProperty, U32, U32, VALUE)                                                        \
    ROW(3, IoRegularFile, U32, U32, U32)                                                           \
    ROW(3, IoDirectory, U32, U32, U32)                                                             \
    ROW(7, IoHandle, U32, U32, U32, U8, U32, U32, U32)                                             \
    ROW(3, IoPreCreatedHandleState, U32, U8, U32)

/* FIELDS_N(EACH, types...) applies EACH to each type and a name for it. */
#define FIELDS_1(EACH, type) EACH(type, field1)
#define FIELDS_2(EACH, type, ...) EACH(type, field2), FIELDS_1(EACH, __VA_ARGS__)
#define FIELDS_3(EACH, type, ...) EACH(type, field3), FIELDS_2(EACH, __VA_ARGS__)
#define FIELDS_4(EACH, type, ...) EACH(type, field4), FIELDS_3(EACH, __VA_ARGS__)
#define FIELDS_5(EACH, type, ...) EACH(type, field5), FIELDS_4(EACH, __VA_ARGS__)
#define FIELDS_6(EACH, type, ...) EACH(type, field6), FIELDS_5(EACH, __VA_ARGS__)
#define FIELDS_7(EACH, type, ...) EACH(type, field7), FIELDS_6(EACH, __VA_ARGS__)
#define FIELDS_8(EACH, type, ...) EACH(type, field8), FIELDS_7(EACH, __VA_ARGS__)
#define FIELDS_9(EACH, type, ...) EACH(type, field9), FIELDS_8(EACH, __VA_ARGS__)
#define FIELDS_10(EACH, type, ...) EACH(type, field10), FIELDS_9(EACH, __VA_ARGS__)
#define PARAMETER(type, name) type name
#define ARGUMENT(type, name) name

#define DEFINE_COPY(count, kind, ...)                                                              \
    static OTF2_CallbackCode copy_##kind(void *writer, FIELDS_##count(PARAMETER, __VA_ARGS__))     \
    {                                                                                              \
        OTF2_GlobalDefWriter_Write##kind(writer, FIELDS_##count(ARGUMENT, __VA_ARGS__));           \
        return OTF2_CALLBACK_SUCCESS;                                                              \
    }
#define SET_COPY(count, kind, ...) SET(kind, copy_##kind);
// clang-format on

/* Callsite is deprecated, but older traces have it. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
ALL_KINDS(DEFINE_COPY)

static OTF2_CallbackCode stop_at_unknown(void *writer)
{
    return OTF2_CALLBACK_INTERRUPT;
}

static void copy_anchor(OTF2_Reader *reader, OTF2_Archive *archive)
{
    AUTO_FREE char *creator = NULL, *machine = NULL, *description = NULL;
    OTF2_Reader_GetCreator(reader, &creator);
    OTF2_Reader_GetMachineName(reader, &machine);
    OTF2_Reader_GetDescription(reader, &description);
    OTF2_Archive_SetCreator(archive, creator);
    OTF2_Archive_SetMachineName(archive, machine);
    OTF2_Archive_SetDescription(archive, description);
    AUTO_FREE char **names = NULL;
    uint32_t count = 0;
    OTF2_Reader_GetPropertyNames(reader, &count, &names);
    for (uint32_t i = 0; i < count; i++) {
        AUTO_FREE char *value = NULL;
        OTF2_Reader_GetProperty(reader, names[i], &value);
        OTF2_Archive_SetProperty(archive, names[i], value, true);
    }
}

/* A location may lack either file. */
static int copy_file(const struct scorep_trace *trace, OTF2_LocationRef location,
                     const char *extension, const char *folder)
{
    AUTO_FREE char *from = otf2_location_file(trace->anchor, location, extension);
    AUTO_FREE char *to = xasprintf("%s/traces/%" PRIu64 ".%s", folder, location, extension);
    uint64_t size = 0;
    int error = reader_check_file(trace->anchor, from, &size);
    if (error)
        return error == -ENOENT ? 0 : error;
    return merge_copy_file(from, to, size);
}

int scorep_trace_copy(const struct scorep_trace *trace, OTF2_Archive *archive, const char *folder)
{
    OTF2_Reader *reader = otf2_open_again(trace->anchor);
    copy_anchor(reader, archive);
    OTF2_GlobalDefReaderCallbacks *callbacks = must(OTF2_GlobalDefReaderCallbacks_New());
    ALL_KINDS(SET_COPY)
    SET(Unknown, stop_at_unknown);
    if (otf2_read_definitions(reader, callbacks, OTF2_Archive_GetGlobalDefWriter(archive)) < 0)
        return fail(ENOTSUP, "%s has definitions of a newer OTF2; build metrihost with that one",
                    trace->anchor);
    array_for_each (location, &trace->locations) {
        int error = copy_file(trace, *location, "evt", folder);
        if (error || (error = copy_file(trace, *location, "def", folder)))
            return error;
    }
    return 0;
}
