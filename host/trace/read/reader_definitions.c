/* Collects an archive's global definitions. OTF2 has each defined before it is used. */
#include "trace/read/reader_internal.h"

#include <inttypes.h>

#include "trace/otf2/otf2_error.h"

#define OUR_PREFIX "metrihost::"

static const char *const kind_names[DEF_KINDS] = {
    "string", "attribute", "system tree node", "location group", "location",
    "region", "group",     "metric member",    "metric",
};

struct loading {
    struct trace *trace;
    int error;
};

struct definition *definition_find(const struct trace_reader *reader, enum definition_kind kind,
                                   uint64_t id)
{
    struct definition *found;
    HASH_FIND(hh, reader->definitions[kind], &id, sizeof id, found);
    return found;
}

static OTF2_CallbackCode outcome(const struct loading *loading)
{
    return loading->error ? OTF2_CALLBACK_INTERRUPT : OTF2_CALLBACK_SUCCESS;
}

/* What a definition refers to; NULL for OTF2's "undefined". */
static struct definition *refer(struct loading *loading, enum definition_kind kind, uint64_t id)
{
    struct definition *found = definition_find(loading->trace->reader, kind, id);
    if (!found && id != OTF2_UNDEFINED_UINT32)
        loading->error = reader_damaged(
            loading->trace->path, "%s %" PRIu64 " is used but not defined", kind_names[kind], id);
    return found;
}

static struct definition *require(struct loading *loading, enum definition_kind kind, uint64_t id)
{
    struct definition *found = refer(loading, kind, id);
    if (!found && !loading->error)
        loading->error =
            reader_damaged(loading->trace->path, "a definition lacks its %s", kind_names[kind]);
    return found;
}

static const char *string(struct loading *loading, OTF2_StringRef id)
{
    const struct definition *found = refer(loading, DEF_STRING, id);
    return found ? found->name : "";
}

static struct definition *define(struct loading *loading, enum definition_kind kind, uint64_t id,
                                 const char *name)
{
    struct trace_reader *reader = loading->trace->reader;
    if (definition_find(reader, kind, id))
        loading->error = reader_damaged(loading->trace->path, "%s %" PRIu64 " is defined twice",
                                        kind_names[kind], id);
    struct definition *definition = xcalloc(1, sizeof *definition);
    definition->id = id;
    definition->name = name;
    HASH_ADD(hh, reader->definitions[kind], id, sizeof id, definition);
    return definition;
}

static OTF2_CallbackCode on_clock(void *loading, uint64_t resolution, uint64_t offset,
                                  uint64_t length, uint64_t wall_time)
{
    struct trace *trace = ((struct loading *)loading)->trace;
    trace->reader->ticks_per_second = resolution;
    if (!resolution)
        return OTF2_CALLBACK_SUCCESS;
    trace->start = reader_nanoseconds(trace->reader, offset);
    trace->end = reader_nanoseconds(trace->reader, offset + length);
    if (trace->end < trace->start)
        trace->end = trace->start;
    trace->has_wall_time = wall_time != OTF2_UNDEFINED_TIMESTAMP;
    trace->wall_offset = trace->has_wall_time ? (int64_t)(wall_time - trace->start) : 0;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_string(void *loading, OTF2_StringRef id, const char *text)
{
    define(loading, DEF_STRING, id, text_as_utf8(text));
    return outcome(loading);
}

static OTF2_CallbackCode on_attribute(void *loading, OTF2_AttributeRef id, OTF2_StringRef name,
                                      OTF2_StringRef description, OTF2_Type type)
{
    define(loading, DEF_ATTRIBUTE, id, string(loading, name));
    return outcome(loading);
}

static OTF2_CallbackCode on_node(void *loading, OTF2_SystemTreeNodeRef id, OTF2_StringRef name,
                                 OTF2_StringRef class_name, OTF2_SystemTreeNodeRef parent)
{
    struct node_definition node = {
        .parent = refer(loading, DEF_NODE, parent),
        .is_host = strcmp(string(loading, class_name), "node") == 0,
    };
    define(loading, DEF_NODE, id, string(loading, name))->node = node;
    return outcome(loading);
}

static OTF2_CallbackCode on_domain(void *loading, OTF2_SystemTreeNodeRef id,
                                   OTF2_SystemTreeDomain domain)
{
    struct definition *node = refer(loading, DEF_NODE, id); /* lo2s leaves some undefined */
    if (node && domain == OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY)
        node->node.is_host = true;
    return outcome(loading);
}

static OTF2_CallbackCode on_group(void *loading, OTF2_LocationGroupRef id, OTF2_StringRef name,
                                  OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                  OTF2_LocationGroupRef creator)
{
    define(loading, DEF_GROUP, id, string(loading, name))->group = (struct group_definition){
        .node = refer(loading, DEF_NODE, node), .creator = creator, .pid = -1};
    return outcome(loading);
}

static OTF2_CallbackCode on_location(void *loading, OTF2_LocationRef id, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t records,
                                     OTF2_LocationGroupRef group)
{
    struct trace *trace = ((struct loading *)loading)->trace;
    struct trace_location *location = xcalloc(1, sizeof *location);
    *location = (struct trace_location){
        .index = trace->locations.count,
        .id = id,
        .name = string(loading, name),
        .is_thread = type != OTF2_LOCATION_TYPE_METRIC,
        .tid = -1,
        .records = records == OTF2_UNDEFINED_UINT64 ? 0 : records,
    };
    *array_push(&trace->locations) = location;
    trace->records += location->records;
    if (id == OTF2_UNDEFINED_LOCATION)
        ((struct loading *)loading)->error = reader_damaged(trace->path, "a location has no id");
    define(loading, DEF_LOCATION, id, location->name)->location =
        (struct location_definition){.model = location, .group = refer(loading, DEF_GROUP, group)};
    return outcome(loading);
}

static OTF2_CallbackCode on_region(void *loading, OTF2_RegionRef id, OTF2_StringRef name,
                                   OTF2_StringRef canonical_name, OTF2_StringRef description,
                                   OTF2_RegionRole role, OTF2_Paradigm paradigm,
                                   OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t first_line,
                                   uint32_t last_line)
{
    struct trace *trace = ((struct loading *)loading)->trace;
    struct trace_region *region = xcalloc(1, sizeof *region);
    *region = (struct trace_region){trace->regions.count, string(loading, name)};
    *array_push(&trace->regions) = region;
    define(loading, DEF_REGION, id, region->name)->region = region;
    return outcome(loading);
}

static OTF2_CallbackCode on_set(void *loading, OTF2_GroupRef id, OTF2_StringRef name,
                                OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                uint32_t count, const uint64_t *members)
{
    define(loading, DEF_SET, id, string(loading, name));
    return outcome(loading);
}

static OTF2_CallbackCode on_member(void *context, OTF2_MetricMemberRef id, OTF2_StringRef name,
                                   OTF2_StringRef description, OTF2_MetricType source,
                                   OTF2_MetricMode mode, OTF2_Type type, OTF2_Base base,
                                   int64_t exponent, OTF2_StringRef unit)
{
    struct loading *loading = context;
    struct trace_metric metric = {
        .name = string(loading, name),
        .description = string(loading, description),
        .unit = string(loading, unit),
        .mode = mode & OTF2_METRIC_VALUE_MASK,
        .timing = (mode & OTF2_METRIC_TIMING_MASK) >> 4,
        .type = type == OTF2_TYPE_DOUBLE  ? TRACE_DOUBLE
                : type == OTF2_TYPE_INT64 ? TRACE_INT64
                                          : TRACE_UINT64,
        .base = base == OTF2_BASE_BINARY ? 2 : 10,
        .exponent = exponent,
    };
    metric.is_peak = quirks_is_peak(loading->trace, &metric, "");
    bool is_number = metric.type != TRACE_UINT64 || type == OTF2_TYPE_UINT64;
    if (!is_number || metric.mode > TRACE_RELATIVE || metric.timing > TRACE_NEXT ||
        base > OTF2_BASE_DECIMAL)
        loading->error =
            reader_damaged(loading->trace->path,
                           "metric member %u has a type, mode or base that OTF2 does not know", id);
    define(loading, DEF_MEMBER, id, metric.name)->member =
        model_add_metric(loading->trace, &metric);
    return outcome(loading);
}

static OTF2_CallbackCode on_class(void *loading, OTF2_MetricRef id, uint8_t count,
                                  const OTF2_MetricMemberRef *members,
                                  OTF2_MetricOccurrence occurrence, OTF2_RecorderKind recorder)
{
    struct trace_class *model = model_add_class(((struct loading *)loading)->trace);
    OTF2_MetricMemberRef *ids = xcalloc(count, sizeof *ids);
    for (size_t i = 0; i < count; i++) {
        const struct definition *member = require(loading, DEF_MEMBER, members[i]);
        *array_push(&model->metrics) = member ? member->member : NULL;
        ids[i] = members[i];
    }
    define(loading, DEF_METRIC, id, "")->metric =
        (struct metric_definition){.model = model, .members = ids};
    return outcome(loading);
}

static OTF2_CallbackCode on_instance(void *loading, OTF2_MetricRef id, OTF2_MetricRef class_id,
                                     OTF2_LocationRef recorder, OTF2_MetricScope scope_kind,
                                     uint64_t scope)
{
    const struct definition *of = require(loading, DEF_METRIC, class_id);
    if (of)
        define(loading, DEF_METRIC, id, "")->metric = (struct metric_definition){
            .model = of->metric.model,
            .members = of->metric.members,
            .is_instance = true,
            .scope_kind = scope_kind,
            .scope = scope,
        };
    return outcome(loading);
}

/* The key of one of our properties, without the number of a repeated one. NULL for others'. */
static const char *our_key(struct loading *loading, OTF2_StringRef name)
{
    static const char *const repeated[] = {"argument", "formula", "problem", "series", "call"};
    const char *key = string(loading, name);
    if (!text_starts_with(key, OUR_PREFIX))
        return NULL;
    key += strlen(OUR_PREFIX);
    for (size_t i = 0; i < COUNT_OF(repeated); i++)
        if (text_starts_with(key, repeated[i]) && key[strlen(repeated[i])] == '#')
            return repeated[i];
    return key;
}

static int64_t task_id(struct loading *loading, OTF2_Type type, OTF2_AttributeValue value)
{
    switch (type) {
    case OTF2_TYPE_STRING:
        return strtoll(string(loading, value.stringRef), NULL, 10);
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

static OTF2_CallbackCode on_group_property(void *loading, OTF2_LocationGroupRef id,
                                           OTF2_StringRef name, OTF2_Type type,
                                           OTF2_AttributeValue value)
{
    const char *key = our_key(loading, name);
    struct definition *group = key ? require(loading, DEF_GROUP, id) : NULL;
    if (!group)
        return outcome(loading);
    if (strcmp(key, "pid") == 0) {
        group->group.pid = task_id(loading, type, value);
    } else if (type == OTF2_TYPE_STRING) {
        const char *text = string(loading, value.stringRef);
        *array_push(&group->group.facts) = (struct trace_fact){key, text};
        group->group.is_run |= strcmp(key, "role") == 0 && strcmp(text, "run") == 0;
    }
    return outcome(loading);
}

static OTF2_CallbackCode on_location_property(void *loading, OTF2_LocationRef id,
                                              OTF2_StringRef name, OTF2_Type type,
                                              OTF2_AttributeValue value)
{
    const char *key = our_key(loading, name);
    struct definition *found = key ? require(loading, DEF_LOCATION, id) : NULL;
    if (!found)
        return outcome(loading);
    struct location_definition *location = &found->location;
    if (strcmp(key, "tid") == 0)
        location->model->tid = task_id(loading, type, value);
    else if (type == OTF2_TYPE_STRING && strcmp(key, "series") == 0)
        *array_push(&location->notes) = require(loading, DEF_STRING, value.stringRef);
    else if (type == OTF2_TYPE_STRING && strcmp(key, "call") == 0)
        *array_push(&location->model->calls) = string(loading, value.stringRef);
    return outcome(loading);
}

static void register_callbacks(OTF2_GlobalDefReader *reader, struct loading *loading)
{
    OTF2_GlobalDefReaderCallbacks *callbacks = must(OTF2_GlobalDefReaderCallbacks_New());
    OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(callbacks, on_clock);
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks, on_string);
    OTF2_GlobalDefReaderCallbacks_SetAttributeCallback(callbacks, on_attribute);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(callbacks, on_node);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeDomainCallback(callbacks, on_domain);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(callbacks, on_group);
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks, on_location);
    OTF2_GlobalDefReaderCallbacks_SetRegionCallback(callbacks, on_region);
    OTF2_GlobalDefReaderCallbacks_SetGroupCallback(callbacks, on_set);
    OTF2_GlobalDefReaderCallbacks_SetMetricMemberCallback(callbacks, on_member);
    OTF2_GlobalDefReaderCallbacks_SetMetricClassCallback(callbacks, on_class);
    OTF2_GlobalDefReaderCallbacks_SetMetricInstanceCallback(callbacks, on_instance);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupPropertyCallback(callbacks, on_group_property);
    OTF2_GlobalDefReaderCallbacks_SetLocationPropertyCallback(callbacks, on_location_property);
    OTF2_GlobalDefReader_SetCallbacks(reader, callbacks, loading);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
}

int definitions_read(struct trace *trace)
{
    AUTO_FREE char *path = xasprintf("%s.def", trace->reader->folder);
    uint64_t size = 0;
    int error = reader_check_file(trace->path, path, &size);
    if (error)
        return error;
    otf2_error_reset();
    OTF2_Reader *otf2 = trace->reader->otf2;
    OTF2_GlobalDefReader *reader = trace->reader->global = OTF2_Reader_GetGlobalDefReader(otf2);
    if (!reader)
        return reader_library_failed(trace->path, path, "cannot be read");
    struct loading loading = {.trace = trace};
    register_callbacks(reader, &loading);
    uint64_t count = 0, expected = 0;
    /* The size bounds the reading, which a damaged file can send round in circles. */
    OTF2_ErrorCode code = OTF2_Reader_ReadGlobalDefinitions(otf2, reader, size, &count);
    OTF2_Reader_GetNumberOfGlobalDefinitions(otf2, &expected);
    if (loading.error)
        return loading.error;
    if (code != OTF2_SUCCESS)
        return reader_library_failed(trace->path, path, "cannot be read to its end");
    if (count != expected)
        return reader_damaged(trace->path,
                              "it should have %" PRIu64 " definitions, and %" PRIu64 " can be read",
                              expected, count);
    trace->definitions = count;
    if (!trace->reader->ticks_per_second)
        return reader_damaged(trace->path, "it has no clock");
    return 0;
}

static void free_definition(enum definition_kind kind, struct definition *definition)
{
    if (kind == DEF_STRING) {
        free((char *)definition->name);
        free(definition->note);
    }
    if (kind == DEF_GROUP)
        free(definition->group.facts.items);
    if (kind == DEF_LOCATION)
        free(definition->location.notes.items);
    if (kind == DEF_METRIC)
        free(definition->metric.series);
    if (kind == DEF_METRIC && !definition->metric.is_instance)
        free((void *)definition->metric.members);
    free(definition);
}

void definitions_free(struct trace_reader *reader)
{
    for (enum definition_kind kind = 0; kind < DEF_KINDS; kind++) {
        struct definition *definition = reader->definitions[kind];
        HASH_CLEAR(hh, reader->definitions[kind]);
        for (struct definition *next; definition; definition = next) {
            next = definition->hh.next;
            free_definition(kind, definition);
        }
    }
}
