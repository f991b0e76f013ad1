/* Collects an archive's global definitions. */
#include "trace/read/reader_internal.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/clock.h"
#include "trace/libotf2.h"

static const char *const kind_names[DEF_KINDS] = {
    "string",
    "attribute",
    "system tree node",
    "location group",
    "location",
    "region",
    "group",
    "metric member",
    "metric",
    "source code location",
    "calling context",
    "interrupt generator",
};

/* Each callback's context is the trace. */
static OTF2_CallbackCode outcome(const struct trace *trace)
{
    return trace->reader->damage ? OTF2_CALLBACK_INTERRUPT : OTF2_CALLBACK_SUCCESS;
}

/* What a definition refers to; NULL for OTF2's "undefined". */
static struct definition *refer(struct trace *trace, enum definition_kind kind, uint64_t id)
{
    struct definition *found = definition_find(trace->reader, kind, id);
    if (!found && id != OTF2_UNDEFINED_UINT32)
        reader_flaw(trace, "what is not defined counts as absent",
                    "%s %" PRIu64 " is used but not defined", kind_names[kind], id);
    return found;
}

static struct definition *require(struct trace *trace, enum definition_kind kind, uint64_t id)
{
    struct definition *found = refer(trace, kind, id);
    if (!found && !trace->reader->damage)
        reader_flaw(trace, "such definitions are passed over", "a definition lacks its %s",
                    kind_names[kind]);
    return found;
}

static const char *string(struct trace *trace, OTF2_StringRef id)
{
    const struct definition *found = refer(trace, DEF_STRING, id);
    return found ? found->name : "";
}

/* For a text that tools are known to leave undefined, and that is no loss. */
static const char *string_or_empty(const struct trace *trace, OTF2_StringRef id)
{
    const struct definition *found = definition_find(trace->reader, DEF_STRING, id);
    return found ? found->name : "";
}

static bool is_repeat(struct trace *trace, enum definition_kind kind, uint64_t id)
{
    if (!definition_find(trace->reader, kind, id))
        return false;
    reader_flaw(trace, "the first definition is used", "%s %" PRIu64 " is defined twice",
                kind_names[kind], id);
    return true;
}

static struct definition *define(struct trace *trace, enum definition_kind kind, uint64_t id,
                                 const char *name)
{
    struct definition *definition = definition_add(trace->reader, kind, id);
    definition->name = name;
    return definition;
}

static OTF2_CallbackCode on_clock(void *context, uint64_t resolution, uint64_t offset,
                                  uint64_t length, uint64_t wall_time)
{
    struct trace *trace = context;
    trace->reader->archive->ticks_per_second = resolution;
    if (!resolution)
        return OTF2_CALLBACK_SUCCESS;
    trace->start = reader_nanoseconds(trace->reader, offset);
    trace->end = MAX(reader_nanoseconds(trace->reader, offset + length), trace->start);
    trace->has_wall_time = wall_time != OTF2_UNDEFINED_TIMESTAMP;
    trace->wall_offset = trace->has_wall_time ? (int64_t)(wall_time - trace->start) : 0;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_string(void *trace, OTF2_StringRef id, const char *text)
{
    if (!is_repeat(trace, DEF_STRING, id))
        define(trace, DEF_STRING, id, text_as_utf8(text));
    return outcome(trace);
}

static OTF2_CallbackCode on_attribute(void *trace, OTF2_AttributeRef id, OTF2_StringRef name,
                                      OTF2_StringRef description, OTF2_Type type)
{
    if (!is_repeat(trace, DEF_ATTRIBUTE, id))
        define(trace, DEF_ATTRIBUTE, id, string(trace, name));
    return outcome(trace);
}

static OTF2_CallbackCode on_node(void *trace, OTF2_SystemTreeNodeRef id, OTF2_StringRef name,
                                 OTF2_StringRef class_name, OTF2_SystemTreeNodeRef parent)
{
    if (is_repeat(trace, DEF_NODE, id))
        return outcome(trace);
    struct node_definition node = {
        .parent = refer(trace, DEF_NODE, parent),
        .is_host = strcmp(string(trace, class_name), "node") == 0,
    };
    define(trace, DEF_NODE, id, string(trace, name))->node = node;
    return outcome(trace);
}

static OTF2_CallbackCode on_domain(void *trace, OTF2_SystemTreeNodeRef id,
                                   OTF2_SystemTreeDomain domain)
{
    struct definition *node = refer(trace, DEF_NODE, id); /* lo2s leaves some undefined */
    if (node && domain == OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY)
        node->node.is_host = true;
    return outcome(trace);
}

static OTF2_CallbackCode on_group(void *trace, OTF2_LocationGroupRef id, OTF2_StringRef name,
                                  OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                  OTF2_LocationGroupRef creator)
{
    if (is_repeat(trace, DEF_GROUP, id))
        return outcome(trace);
    define(trace, DEF_GROUP, id, string(trace, name))->group = (struct group_definition){
        .node = refer(trace, DEF_NODE, node), .creator = creator, .pid = -1, .mpi_rank = -1};
    return outcome(trace);
}

static OTF2_CallbackCode on_location(void *context, OTF2_LocationRef id, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t records,
                                     OTF2_LocationGroupRef group)
{
    struct trace *trace = context;
    if (is_repeat(trace, DEF_LOCATION, id))
        return outcome(trace);
    if (id == OTF2_UNDEFINED_LOCATION) {
        reader_flaw(trace, "such definitions are passed over", "a location has no id");
        return outcome(trace);
    }
    struct trace_location *location = xcalloc(1, sizeof *location);
    *location = (struct trace_location){
        .index = trace->locations.count,
        .id = id + trace->reader->archive->first_location,
        .name = string(trace, name),
        .is_thread = type != OTF2_LOCATION_TYPE_METRIC,
        .tid = -1,
        .records = records == OTF2_UNDEFINED_UINT64 ? 0 : records,
    };
    *array_push(&trace->locations) = location;
    trace->records += location->records;
    define(trace, DEF_LOCATION, id, location->name)->location =
        (struct location_definition){.model = location, .group = refer(trace, DEF_GROUP, group)};
    return outcome(trace);
}

static OTF2_CallbackCode on_region(void *trace, OTF2_RegionRef id, OTF2_StringRef name,
                                   OTF2_StringRef canonical_name, OTF2_StringRef description,
                                   OTF2_RegionRole role, OTF2_Paradigm paradigm,
                                   OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t first_line,
                                   uint32_t last_line)
{
    if (is_repeat(trace, DEF_REGION, id))
        return outcome(trace);
    const char *text = string(trace, name);
    bool is_ours = trace_is_ours(trace);
    struct region_definition *region = &define(trace, DEF_REGION, id, text)->region;
    region->is_sampled = paradigm == OTF2_PARADIGM_SAMPLING;
    /* Other tools may enter a sampled function, and have any region in a calling context. */
    if (!is_ours || !region->is_sampled)
        region->model = model_add_region(trace, text);
    if (is_ours && !region->is_sampled)
        return outcome(trace);
    region->function = xcalloc(1, sizeof *region->function);
    *region->function = (struct trace_function){
        .name = text,
        .symbol = string_or_empty(trace, canonical_name),
        .module = is_ours ? string(trace, description) : "",
        .file = string_or_empty(trace, file),
        .line = first_line,
    };
    return outcome(trace);
}

static OTF2_CallbackCode on_line(void *trace, OTF2_SourceCodeLocationRef id, OTF2_StringRef file,
                                 uint32_t line)
{
    if (!is_repeat(trace, DEF_LINE, id))
        define(trace, DEF_LINE, id, string(trace, file))->line = line;
    return outcome(trace);
}

static OTF2_CallbackCode on_context(void *trace, OTF2_CallingContextRef id,
                                    OTF2_RegionRef region_id, OTF2_SourceCodeLocationRef line_id,
                                    OTF2_CallingContextRef parent_id)
{
    struct definition *region = require(trace, DEF_REGION, region_id);
    if (!region || is_repeat(trace, DEF_CONTEXT, id))
        return outcome(trace);
    if (!region->region.function) {
        reader_flaw(trace, "such definitions are passed over",
                    "calling context %u is of no sampled function", id);
        return outcome(trace);
    }
    const struct definition *line = refer(trace, DEF_LINE, line_id);
    const struct definition *parent = refer(trace, DEF_CONTEXT, parent_id);
    struct trace_context frame = {.parent = parent ? parent->context : NULL,
                                  .file = line ? line->name : "",
                                  .line = line ? line->line : 0};
    define(trace, DEF_CONTEXT, id, "")->context = stacks_add_context(trace, &region->region, frame);
    return outcome(trace);
}

static OTF2_CallbackCode on_generator(void *context, OTF2_InterruptGeneratorRef id,
                                      OTF2_StringRef name, OTF2_InterruptGeneratorMode mode,
                                      OTF2_Base base, int64_t exponent, uint64_t period)
{
    struct trace *trace = context;
    if (is_repeat(trace, DEF_GENERATOR, id))
        return outcome(trace);
    uint64_t ns = stacks_period_ns(string(trace, name), mode, base, exponent, period);
    define(trace, DEF_GENERATOR, id, "")->period_ns = ns;
    trace->stack_period_ns = MAX(trace->stack_period_ns, ns);
    return outcome(trace);
}

/* lo2s has a group of regions for each library. */
static void name_module(struct trace *trace, const char *module, const uint64_t *regions,
                        uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct definition *found = definition_find(trace->reader, DEF_REGION, regions[i]);
        if (found && found->region.is_sampled)
            found->region.function->module = module;
    }
}

static OTF2_CallbackCode on_set(void *trace, OTF2_GroupRef id, OTF2_StringRef name,
                                OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                uint32_t count, const uint64_t *members)
{
    if (is_repeat(trace, DEF_SET, id))
        return outcome(trace);
    define(trace, DEF_SET, id, string(trace, name));
    if (type == OTF2_GROUP_TYPE_REGIONS && paradigm == OTF2_PARADIGM_COMPILER)
        name_module(trace, string(trace, name), members, count);
    /* This lists a location for each rank of MPI_COMM_WORLD, in order. */
    bool lists_ranks = type == OTF2_GROUP_TYPE_COMM_LOCATIONS && paradigm == OTF2_PARADIGM_MPI;
    for (uint32_t rank = 0; lists_ranks && rank < count; rank++) {
        const struct definition *member = refer(trace, DEF_LOCATION, members[rank]);
        if (member && member->location.group)
            member->location.group->group.mpi_rank = rank;
    }
    return outcome(trace);
}

static OTF2_CallbackCode on_member(void *trace, OTF2_MetricMemberRef id, OTF2_StringRef name,
                                   OTF2_StringRef description, OTF2_MetricType source,
                                   OTF2_MetricMode mode, OTF2_Type type, OTF2_Base base,
                                   int64_t exponent, OTF2_StringRef unit)
{
    if (is_repeat(trace, DEF_MEMBER, id))
        return outcome(trace);
    struct metric metric = {
        .name = string(trace, name),
        .stored_name = string(trace, name),
        .description = string(trace, description),
        .unit = string(trace, unit),
        .exponent = exponent,
        .counts_from_zero = quirks_counts_from_zero(trace, source),
    };
    bool is_known = metric_from_otf2(&metric, (struct member_format){mode, type, base});
    metric.is_peak = is_known && quirks_is_peak(trace, &metric, "");
    if (type != value_otf2_types[metric.type])
        reader_flaw(trace, "such values are read as 64 bits",
                    "metric member %u has a type that is not for metrics", id);
    if (!is_known)
        reader_flaw(trace, "such metrics are shown as levels",
                    "metric member %u has a mode or base that OTF2 does not know", id);
    define(trace, DEF_MEMBER, id, metric.name)->member = model_add_metric(trace, &metric);
    return outcome(trace);
}

static OTF2_CallbackCode on_class(void *trace, OTF2_MetricRef id, uint8_t count,
                                  const OTF2_MetricMemberRef *members,
                                  OTF2_MetricOccurrence occurrence, OTF2_RecorderKind recorder)
{
    if (is_repeat(trace, DEF_METRIC, id))
        return outcome(trace);
    const struct metric *metrics[UINT8_MAX];
    for (size_t i = 0; i < count; i++) {
        const struct definition *member = require(trace, DEF_MEMBER, members[i]);
        if (!member)
            return outcome(trace);
        metrics[i] = member->member;
    }
    OTF2_MetricMemberRef *ids = xcalloc(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = members[i];
    define(trace, DEF_METRIC, id, "")->metric =
        (struct metric_definition){.model = model_add_class(trace, metrics, count), .members = ids};
    return outcome(trace);
}

static OTF2_CallbackCode on_instance(void *trace, OTF2_MetricRef id, OTF2_MetricRef class_id,
                                     OTF2_LocationRef recorder, OTF2_MetricScope scope_kind,
                                     uint64_t scope)
{
    if (is_repeat(trace, DEF_METRIC, id))
        return outcome(trace);
    const struct definition *of = require(trace, DEF_METRIC, class_id);
    if (of)
        define(trace, DEF_METRIC, id, "")->metric = (struct metric_definition){
            .model = of->metric.model,
            .members = of->metric.members,
            .is_instance = true,
            .scope_kind = scope_kind,
            .scope = scope,
        };
    return outcome(trace);
}

static int64_t task_id(struct trace *trace, OTF2_Type type, OTF2_AttributeValue value)
{
    switch (type) {
    case OTF2_TYPE_STRING:
        return strtoll(string(trace, value.stringRef), NULL, 10);
    case OTF2_TYPE_INT32:
    case OTF2_TYPE_UINT32:
        return value.int32;
    case OTF2_TYPE_INT64:
    case OTF2_TYPE_UINT64:
        return value.int64;
    default:
        return -1;
    }
}

static OTF2_CallbackCode on_group_property(void *trace, OTF2_LocationGroupRef id,
                                           OTF2_StringRef name, OTF2_Type type,
                                           OTF2_AttributeValue value)
{
    const char *key = property_key(string(trace, name));
    struct definition *group = key ? require(trace, DEF_GROUP, id) : NULL;
    if (!group)
        return outcome(trace);
    if (strcmp(key, PROPERTY_PID) == 0) {
        group->group.pid = task_id(trace, type, value);
    } else if (type == OTF2_TYPE_STRING) {
        const char *text = string(trace, value.stringRef);
        *array_push(&group->group.facts) = (struct fact){key, text};
        group->group.is_run |= strcmp(key, FACT_ROLE) == 0 && strcmp(text, "run") == 0;
    }
    return outcome(trace);
}

static OTF2_CallbackCode on_location_property(void *trace, OTF2_LocationRef id, OTF2_StringRef name,
                                              OTF2_Type type, OTF2_AttributeValue value)
{
    const char *key = property_key(string(trace, name));
    struct definition *found = key ? require(trace, DEF_LOCATION, id) : NULL;
    if (!found)
        return outcome(trace);
    struct location_definition *location = &found->location;
    if (strcmp(key, PROPERTY_TID) == 0)
        location->model->tid = task_id(trace, type, value);
    else if (type == OTF2_TYPE_STRING && strcmp(key, PROPERTY_SERIES) == 0)
        *array_push(&location->notes) = require(trace, DEF_STRING, value.stringRef);
    else if (type == OTF2_TYPE_STRING && strcmp(key, PROPERTY_CALL) == 0)
        *array_push(&location->model->calls) = string(trace, value.stringRef);
    return outcome(trace);
}

/* Each stage refers only to those before it. */
enum definition_stage { STRINGS, NAMED_THINGS, GROUPS_AND_CLASSES, LOCATIONS, PROPERTIES, STAGES };

static void set_callbacks(OTF2_GlobalDefReaderCallbacks *callbacks, enum definition_stage stage)
{
    switch (stage) {
    case STRINGS:
        OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(callbacks, on_clock);
        OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks, on_string);
        break;
    case NAMED_THINGS:
        OTF2_GlobalDefReaderCallbacks_SetAttributeCallback(callbacks, on_attribute);
        OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(callbacks, on_node);
        OTF2_GlobalDefReaderCallbacks_SetRegionCallback(callbacks, on_region);
        OTF2_GlobalDefReaderCallbacks_SetSourceCodeLocationCallback(callbacks, on_line);
        OTF2_GlobalDefReaderCallbacks_SetInterruptGeneratorCallback(callbacks, on_generator);
        OTF2_GlobalDefReaderCallbacks_SetMetricMemberCallback(callbacks, on_member);
        break;
    case GROUPS_AND_CLASSES:
        OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeDomainCallback(callbacks, on_domain);
        OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(callbacks, on_group);
        OTF2_GlobalDefReaderCallbacks_SetCallingContextCallback(callbacks, on_context);
        OTF2_GlobalDefReaderCallbacks_SetMetricClassCallback(callbacks, on_class);
        break;
    case LOCATIONS:
        OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks, on_location);
        OTF2_GlobalDefReaderCallbacks_SetMetricInstanceCallback(callbacks, on_instance);
        break;
    default:
        OTF2_GlobalDefReaderCallbacks_SetGroupCallback(callbacks, on_set);
        OTF2_GlobalDefReaderCallbacks_SetLocationGroupPropertyCallback(callbacks,
                                                                       on_group_property);
        OTF2_GlobalDefReaderCallbacks_SetLocationPropertyCallback(callbacks, on_location_property);
    }
}

/* One pass over the file, for the stages from `first` up to `end`. */
static int read_stages(struct trace *trace, const char *path, uint64_t size,
                       enum definition_stage first, enum definition_stage end)
{
    OTF2_Reader *otf2 = trace->reader->otf2;
    otf2_error_reset();
    OTF2_GlobalDefReader *reader = OTF2_Reader_GetGlobalDefReader(otf2);
    if (!reader)
        return reader_library_failed(trace->path, path, "cannot be read");
    OTF2_GlobalDefReaderCallbacks *callbacks = must(OTF2_GlobalDefReaderCallbacks_New());
    for (enum definition_stage stage = first; stage < end; stage++)
        set_callbacks(callbacks, stage);
    OTF2_GlobalDefReader_SetCallbacks(reader, callbacks, trace);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    /* The size bounds the reading, which a damaged file can send round in circles. */
    OTF2_ErrorCode code =
        OTF2_Reader_ReadGlobalDefinitions(otf2, reader, size, &trace->definitions);
    OTF2_Reader_CloseGlobalDefReader(otf2, reader);
    if (trace->reader->damage)
        return trace->reader->damage;
    if (code != OTF2_SUCCESS || trace->definitions >= size)
        return reader_library_failed(trace->path, path, "cannot be read to its end");
    return 0;
}

static int check_whole(struct trace *trace)
{
    uint64_t expected = 0;
    OTF2_Reader_GetNumberOfGlobalDefinitions(trace->reader->otf2, &expected);
    if (trace->definitions != expected &&
        reader_flaw(trace, "those are used",
                    "it should have %" PRIu64 " definitions, and %" PRIu64 " can be read", expected,
                    trace->definitions))
        return trace->reader->damage;
    if (trace->reader->archive->ticks_per_second)
        return 0;
    trace->reader->archive->ticks_per_second = NS_PER_S;
    return reader_flaw(trace, "its times are taken for nanoseconds", "it has no clock");
}

int definitions_read(struct trace *trace)
{
    AUTO_FREE char *path = xasprintf("%s.def", trace->reader->archive->folder);
    uint64_t size = 0;
    int error = reader_check_file(trace->path, path, &size);
    /* OTF2 wants each thing defined before it is used. Only our own traces are trusted in that. */
    enum definition_stage step = trace_is_ours(trace) ? STAGES : 1;
    for (enum definition_stage stage = STRINGS; stage < STAGES && !error; stage += step)
        error = read_stages(trace, path, size, stage, stage + step);
    return error ? error : check_whole(trace);
}
