#include "job/unify.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "common/fail.h"

struct unified {
    uint32_t ref;
    UT_hash_handle hh;
    uint64_t key[]; /* the kind, then the fields */
};

#define FIELDS(...) (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__}))

#define REF(kind, id) mapped(unifier, UNIFY_##kind, id)
#define NO_MAPPING OTF2_MAPPING_MAX

static OTF2_GlobalDefWriter *writer_of(const struct unifier *unifier)
{
    return unifier->strings.writer;
}

/* Each callback ends with this, so that a definition which has none does not go unnoticed. */
static OTF2_CallbackCode carried(struct unifier *unifier)
{
    unifier->carried++;
    return OTF2_CALLBACK_SUCCESS;
}

static uint32_t mapped(struct unifier *unifier, enum unify_kind kind, uint64_t id)
{
    if (id < unifier->maps[kind].count)
        return unifier->maps[kind].items[id];
    unifier->is_foreign |= id != OTF2_UNDEFINED_UINT32;
    return OTF2_UNDEFINED_UINT32;
}

static uint32_t assign(struct unifier *unifier, enum unify_kind kind, uint64_t id, uint32_t ref)
{
    unifier->is_foreign |= id != unifier->maps[kind].count;
    return *array_push(&unifier->maps[kind]) = ref;
}

/* For what belongs to one run. */
static uint32_t assign_new(struct unifier *unifier, enum unify_kind kind, uint64_t id)
{
    return assign(unifier, kind, id, unifier->counts[kind]++);
}

/* For what runs share. Returns whether it is the first with these fields, and so to be written. */
static bool assign_shared(struct unifier *unifier, enum unify_kind kind, uint64_t id, uint32_t *ref,
                          const uint64_t *fields, size_t count)
{
    size_t size = (count + 1) * sizeof *fields;
    struct unified *entry = xcalloc(1, sizeof *entry + size), *known;
    entry->key[0] = kind;
    memcpy(entry->key + 1, fields, count * sizeof *fields);
    // NOLINTNEXTLINE: the analyzer misreads the hash
    HASH_FIND(hh, unifier->table, entry->key, size, known);
    if (known) {
        free(entry);
    } else {
        entry->ref = unifier->counts[kind]++;
        HASH_ADD_KEYPTR(hh, unifier->table, entry->key, size, entry);
    }
    *ref = assign(unifier, kind, id, (known ? known : entry)->ref);
    return !known;
}

static OTF2_CallbackCode on_string(void *context, OTF2_StringRef id, const char *text)
{
    struct unifier *unifier = context;
    assign(unifier, UNIFY_String, id, otf2_strings_ref(&unifier->strings, text));
    strings_add(&unifier->texts, text);
    /* A run's records are written before its definitions, which begin with the system tree. */
    if (unifier->maps[UNIFY_SystemTreeNode].count == 0)
        unifier->record_strings = unifier->texts.count;
    return carried(unifier);
}

/* Records get no mapping tables for locations, which would grow as the square of their number. */
static OTF2_Type attribute_type(struct unifier *unifier, OTF2_Type type)
{
    if (type == OTF2_TYPE_LOCATION || type == OTF2_TYPE_LOCATION_GROUP)
        unifier->refused = "Attribute (one that refers to a location)";
    return type;
}

#define UNPACK(...) __VA_ARGS__
#define DEFINE_SHARED(kind, mapping, fields, ...)                                                  \
    static OTF2_CallbackCode on_##kind(void *unifier, uint32_t id, UNPACK fields)                  \
    {                                                                                              \
        if (assign_shared(unifier, UNIFY_##kind, id, &id, FIELDS(__VA_ARGS__)))                    \
            OTF2_GlobalDefWriter_Write##kind(writer_of(unifier), id, __VA_ARGS__);                 \
        return carried(unifier);                                                                   \
    }
SHARED_KINDS(DEFINE_SHARED)

static OTF2_CallbackCode on_domain(void *context, OTF2_SystemTreeNodeRef node,
                                   OTF2_SystemTreeDomain domain)
{
    struct unifier *unifier = context;
    node = REF(SystemTreeNode, node);
    if (assign_shared(unifier, UNIFY_SystemTreeNodeDomain,
                      unifier->maps[UNIFY_SystemTreeNodeDomain].count, &(uint32_t){0},
                      FIELDS(node, domain)))
        OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(writer_of(unifier), node, domain);
    return carried(unifier);
}

static OTF2_CallbackCode on_group(void *context, OTF2_LocationGroupRef id, OTF2_StringRef name,
                                  OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                  OTF2_LocationGroupRef creator)
{
    struct unifier *unifier = context;
    /* The first group is the run's. */
    AUTO_FREE char *run_name = id ? NULL : job_run_name(unifier->run);
    name = id ? REF(String, name) : otf2_strings_ref(&unifier->strings, run_name);
    creator = REF(LocationGroup, creator);
    OTF2_GlobalDefWriter_WriteLocationGroup(writer_of(unifier),
                                            assign_new(unifier, UNIFY_LocationGroup, id), name,
                                            type, REF(SystemTreeNode, node), creator);
    return carried(unifier);
}

static const char *text_of(const struct unifier *unifier, OTF2_StringRef id)
{
    return id < unifier->texts.count ? unifier->texts.items[id] : "";
}

static OTF2_CallbackCode on_group_property(void *context, OTF2_LocationGroupRef group,
                                           OTF2_StringRef name, OTF2_Type type,
                                           OTF2_AttributeValue value)
{
    struct unifier *unifier = context;
    const char *key = text_of(unifier, name);
    unifier->is_foreign |= type != OTF2_TYPE_STRING;
    if (strcmp(key, PROPERTY_PREFIX FACT_STARTED) == 0 ||
        strcmp(key, PROPERTY_PREFIX FACT_ENDED) == 0) {
        uint64_t time = strtoull(text_of(unifier, value.stringRef), NULL, 10);
        AUTO_FREE char *moved = xasprintf("%" PRIu64, time + (uint64_t)unifier->run->shift);
        value.stringRef = otf2_strings_ref(&unifier->strings, moved);
    } else {
        value.stringRef = REF(String, value.stringRef);
    }
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(writer_of(unifier), REF(LocationGroup, group),
                                                    REF(String, name), type, value);
    return carried(unifier);
}

static OTF2_CallbackCode on_location(void *context, OTF2_LocationRef id, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events,
                                     OTF2_LocationGroupRef group)
{
    struct unifier *unifier = context;
    OTF2_GlobalDefWriter_WriteLocation(writer_of(unifier), assign_new(unifier, UNIFY_Location, id),
                                       REF(String, name), type, events, REF(LocationGroup, group));
    return carried(unifier);
}

static OTF2_CallbackCode on_location_property(void *context, OTF2_LocationRef location,
                                              OTF2_StringRef name, OTF2_Type type,
                                              OTF2_AttributeValue value)
{
    struct unifier *unifier = context;
    unifier->is_foreign |= type != OTF2_TYPE_STRING;
    value.stringRef = REF(String, value.stringRef);
    OTF2_GlobalDefWriter_WriteLocationProperty(writer_of(unifier), REF(Location, location),
                                               REF(String, name), type, value);
    return carried(unifier);
}

static OTF2_CallbackCode on_member(void *context, OTF2_MetricMemberRef id, OTF2_StringRef name,
                                   OTF2_StringRef description, OTF2_MetricType type,
                                   OTF2_MetricMode mode, OTF2_Type value_type, OTF2_Base base,
                                   int64_t exponent, OTF2_StringRef unit)
{
    struct unifier *unifier = context;
    name = REF(String, name);
    unit = REF(String, unit);
    if (assign_shared(unifier, UNIFY_MetricMember, id, &id,
                      FIELDS(name, type, mode, value_type, base, (uint64_t)exponent, unit)))
        OTF2_GlobalDefWriter_WriteMetricMember(writer_of(unifier), id, name,
                                               REF(String, description), type, mode, value_type,
                                               base, exponent, unit);
    return carried(unifier);
}

static OTF2_CallbackCode on_class(void *context, OTF2_MetricRef id, uint8_t count,
                                  const OTF2_MetricMemberRef *own_members,
                                  OTF2_MetricOccurrence occurrence, OTF2_RecorderKind recorder_kind)
{
    struct unifier *unifier = context;
    OTF2_MetricMemberRef members[UINT8_MAX];
    uint64_t fields[2 + UINT8_MAX] = {occurrence, recorder_kind};
    for (size_t i = 0; i < count; i++)
        fields[2 + i] = members[i] = REF(MetricMember, own_members[i]);
    if (assign_shared(unifier, UNIFY_Metric, id, &id, fields, 2 + (size_t)count))
        OTF2_GlobalDefWriter_WriteMetricClass(writer_of(unifier), id, count, members, occurrence,
                                              recorder_kind);
    return carried(unifier);
}

static OTF2_CallbackCode on_instance(void *context, OTF2_MetricRef id, OTF2_MetricRef class_ref,
                                     OTF2_LocationRef recorder, OTF2_MetricScope scope_type,
                                     uint64_t scope)
{
    struct unifier *unifier = context;
    class_ref = REF(Metric, class_ref);
    if (scope_type == OTF2_SCOPE_LOCATION)
        scope = REF(Location, scope);
    else if (scope_type == OTF2_SCOPE_LOCATION_GROUP)
        scope = REF(LocationGroup, scope);
    else
        scope = REF(SystemTreeNode, scope);
    OTF2_GlobalDefWriter_WriteMetricInstance(writer_of(unifier),
                                             assign_new(unifier, UNIFY_Metric, id), class_ref,
                                             REF(Location, recorder), scope_type, scope);
    return carried(unifier);
}

/* The result has a clock of its own. */
static OTF2_CallbackCode on_clock(void *unifier, uint64_t resolution, uint64_t offset,
                                  uint64_t length, uint64_t wall_time)
{
    return carried(unifier);
}

// clang-format off
#define REFUSED_KINDS(ROW)                                                                         \
    ROW(CallingContextProperty) ROW(Callpath) ROW(CallpathParameter) ROW(Callsite)                 \
    ROW(CartCoordinate) ROW(CartDimension) ROW(CartTopology) ROW(Comm) ROW(Group) ROW(InterComm)   \
    ROW(IoDirectory) ROW(IoFileProperty) ROW(IoHandle) ROW(IoParadigm) ROW(IoRegularFile)          \
    ROW(IoPreCreatedHandleState) ROW(MetricClassRecorder) ROW(Paradigm) ROW(ParadigmProperty)      \
    ROW(Parameter) ROW(RmaWin) ROW(SystemTreeNodeProperty)
// clang-format on

/* As with GLib's G_CALLBACK, a callback may leave out the arguments that it has no use for. */
#define DEFINE_REFUSAL(kind)                                                                       \
    static OTF2_CallbackCode refuse_##kind(struct unifier *unifier)                                \
    {                                                                                              \
        unifier->refused = #kind;                                                                  \
        return OTF2_CALLBACK_SUCCESS;                                                              \
    }
REFUSED_KINDS(DEFINE_REFUSAL)

#define SET(kind, callback) OTF2_GlobalDefReaderCallbacks_Set##kind##Callback(callbacks, callback)
#define SET_SHARED(kind, ...) SET(kind, on_##kind);
#define SET_REFUSAL(kind)                                                                          \
    SET(kind, (OTF2_GlobalDefReaderCallback_##kind)(void (*)(void))refuse_##kind);

/* Returns how many there are. */
static int64_t read_definitions(struct unifier *unifier, OTF2_Reader *reader)
{
    OTF2_GlobalDefReaderCallbacks *callbacks = must(OTF2_GlobalDefReaderCallbacks_New());
    SET(ClockProperties, on_clock);
    SET(String, on_string);
    SET(SystemTreeNodeDomain, on_domain);
    SET(LocationGroup, on_group);
    SET(LocationGroupProperty, on_group_property);
    SET(Location, on_location);
    SET(LocationProperty, on_location_property);
    SET(MetricMember, on_member);
    SET(MetricClass, on_class);
    SET(MetricInstance, on_instance);
    SHARED_KINDS(SET_SHARED)
    REFUSED_KINDS(SET_REFUSAL)
    return otf2_read_definitions(reader, callbacks, unifier);
}

int unify_run(struct unifier *unifier, const struct job_run *run)
{
    for (size_t kind = 0; kind < UNIFY_KINDS; kind++)
        unifier->maps[kind].count = 0;
    strings_free(&unifier->texts);
    unifier->carried = 0;
    unifier->run = run;
    OTF2_Reader *reader = otf2_open_again(run->anchor);
    uint64_t event_chunk_size = 0;
    OTF2_Reader_GetChunkSize(reader, &event_chunk_size, &(uint64_t){0});
    int64_t count = read_definitions(unifier, reader);
    if (unifier->refused || unifier->carried != count)
        return fail(ENOTSUP,
                    "%s has a kind of definition that merge cannot carry over: %s; read the job "
                    "unmerged",
                    run->anchor, unifier->refused ? unifier->refused : "one of a newer OTF2");
    if (unifier->is_foreign || event_chunk_size != OTF2_CHUNK_SIZE_MIN)
        return fail(EINVAL, "%s was rewritten by another tool; merge the original", run->anchor);
    return 0;
}

static void write_mapping(OTF2_DefWriter *writer, const struct unifier *unifier,
                          enum unify_kind kind, OTF2_MappingType type)
{
    size_t count = kind == UNIFY_String ? unifier->record_strings : unifier->maps[kind].count;
    if (count == 0 || type == NO_MAPPING)
        return;
    OTF2_IdMap *map = OTF2_IdMap_CreateFromUint32Array(count, unifier->maps[kind].items, true);
    if (!map)
        return; /* no id changes */
    OTF2_DefWriter_WriteMappingTable(writer, type, map);
    OTF2_IdMap_Free(map);
}

#define WRITE_MAPPING(kind, mapping, ...) write_mapping(writer, unifier, UNIFY_##kind, mapping);

void unify_write_mappings(const struct unifier *unifier, OTF2_DefWriter *writer)
{
    write_mapping(writer, unifier, UNIFY_Metric, OTF2_MAPPING_METRIC);
    SHARED_KINDS(WRITE_MAPPING)
    write_mapping(writer, unifier, UNIFY_String, OTF2_MAPPING_STRING);
}

void unify_add_fact(struct unifier *unifier, const char *key, const char *value)
{
    AUTO_FREE char *name = xasprintf(PROPERTY_PREFIX "%s", key);
    OTF2_StringRef name_ref = otf2_strings_ref(&unifier->strings, name);
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(
        writer_of(unifier), REF(LocationGroup, 0), name_ref, OTF2_TYPE_STRING,
        (OTF2_AttributeValue){.stringRef = otf2_strings_ref(&unifier->strings, value)});
}

void unifier_free(struct unifier *unifier)
{
    strings_free(&unifier->texts);
    for (size_t kind = 0; kind < UNIFY_KINDS; kind++)
        free(unifier->maps[kind].items);
    HASH_FREE(unifier->table, free);
    otf2_strings_free(&unifier->strings);
}
