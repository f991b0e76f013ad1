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

static uint32_t mapped(struct unifier *unifier, enum unify_kind kind, uint64_t id)
{
    if (id < unifier->maps[kind].count)
        return unifier->maps[kind].items[id];
    unifier->is_foreign |= id != OTF2_UNDEFINED_UINT32;
    return OTF2_UNDEFINED_UINT32;
}

static OTF2_StringRef string(struct unifier *unifier, OTF2_StringRef id)
{
    return mapped(unifier, UNIFY_STRING, id);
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
    assign(unifier, UNIFY_STRING, id, otf2_strings_ref(&unifier->strings, text));
    *array_push(&unifier->texts) = xstrdup(text);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_attribute(void *context, OTF2_AttributeRef id, OTF2_StringRef name,
                                      OTF2_StringRef description, OTF2_Type type)
{
    struct unifier *unifier = context;
    name = string(unifier, name);
    description = string(unifier, description);
    if (assign_shared(unifier, UNIFY_ATTRIBUTE, id, &id, FIELDS(name, description, type)))
        OTF2_GlobalDefWriter_WriteAttribute(unifier->strings.writer, id, name, description, type);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_node(void *context, OTF2_SystemTreeNodeRef id, OTF2_StringRef name,
                                 OTF2_StringRef class_name, OTF2_SystemTreeNodeRef parent)
{
    struct unifier *unifier = context;
    /* A run's records are written before its definitions, which begin with the system tree. */
    if (unifier->maps[UNIFY_NODE].count == 0)
        unifier->record_strings = unifier->maps[UNIFY_STRING].count;
    name = string(unifier, name);
    class_name = string(unifier, class_name);
    parent = mapped(unifier, UNIFY_NODE, parent);
    if (assign_shared(unifier, UNIFY_NODE, id, &id, FIELDS(name, class_name, parent)))
        OTF2_GlobalDefWriter_WriteSystemTreeNode(unifier->strings.writer, id, name, class_name,
                                                 parent);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_domain(void *context, OTF2_SystemTreeNodeRef node,
                                   OTF2_SystemTreeDomain domain)
{
    struct unifier *unifier = context;
    node = mapped(unifier, UNIFY_NODE, node);
    if (assign_shared(unifier, UNIFY_NODE_DOMAIN, unifier->maps[UNIFY_NODE_DOMAIN].count,
                      &(uint32_t){0}, FIELDS(node, domain)))
        OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(unifier->strings.writer, node, domain);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_group(void *context, OTF2_LocationGroupRef id, OTF2_StringRef name,
                                  OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                  OTF2_LocationGroupRef creator)
{
    struct unifier *unifier = context;
    /* The first group is the run's. */
    name = id ? string(unifier, name) : otf2_strings_ref(&unifier->strings, unifier->part->name);
    creator = mapped(unifier, UNIFY_GROUP, creator);
    OTF2_GlobalDefWriter_WriteLocationGroup(unifier->strings.writer,
                                            assign_new(unifier, UNIFY_GROUP, id), name, type,
                                            mapped(unifier, UNIFY_NODE, node), creator);
    return OTF2_CALLBACK_SUCCESS;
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
    if (strcmp(key, "metrihost::started") == 0 || strcmp(key, "metrihost::ended") == 0) {
        uint64_t time = strtoull(text_of(unifier, value.stringRef), NULL, 10);
        AUTO_FREE char *moved = xasprintf("%" PRIu64, time + (uint64_t)unifier->part->clock_offset);
        value.stringRef = otf2_strings_ref(&unifier->strings, moved);
    } else {
        value.stringRef = string(unifier, value.stringRef);
    }
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(unifier->strings.writer,
                                                    mapped(unifier, UNIFY_GROUP, group),
                                                    string(unifier, name), type, value);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_location(void *context, OTF2_LocationRef id, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events,
                                     OTF2_LocationGroupRef group)
{
    struct unifier *unifier = context;
    OTF2_GlobalDefWriter_WriteLocation(
        unifier->strings.writer, assign_new(unifier, UNIFY_LOCATION, id), string(unifier, name),
        type, events, mapped(unifier, UNIFY_GROUP, group));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_location_property(void *context, OTF2_LocationRef location,
                                              OTF2_StringRef name, OTF2_Type type,
                                              OTF2_AttributeValue value)
{
    struct unifier *unifier = context;
    unifier->is_foreign |= type != OTF2_TYPE_STRING;
    value.stringRef = string(unifier, value.stringRef);
    OTF2_GlobalDefWriter_WriteLocationProperty(unifier->strings.writer,
                                               mapped(unifier, UNIFY_LOCATION, location),
                                               string(unifier, name), type, value);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_region(void *context, OTF2_RegionRef id, OTF2_StringRef name,
                                   OTF2_StringRef canonical_name, OTF2_StringRef description,
                                   OTF2_RegionRole role, OTF2_Paradigm paradigm,
                                   OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t first_line,
                                   uint32_t last_line)
{
    struct unifier *unifier = context;
    name = string(unifier, name);
    if (assign_shared(unifier, UNIFY_REGION, id, &id, FIELDS(name, role, paradigm, flags)))
        OTF2_GlobalDefWriter_WriteRegion(unifier->strings.writer, id, name,
                                         string(unifier, canonical_name),
                                         string(unifier, description), role, paradigm, flags,
                                         string(unifier, file), first_line, last_line);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_member(void *context, OTF2_MetricMemberRef id, OTF2_StringRef name,
                                   OTF2_StringRef description, OTF2_MetricType type,
                                   OTF2_MetricMode mode, OTF2_Type value_type, OTF2_Base base,
                                   int64_t exponent, OTF2_StringRef unit)
{
    struct unifier *unifier = context;
    name = string(unifier, name);
    unit = string(unifier, unit);
    if (assign_shared(unifier, UNIFY_MEMBER, id, &id,
                      FIELDS(name, type, mode, value_type, base, (uint64_t)exponent, unit)))
        OTF2_GlobalDefWriter_WriteMetricMember(unifier->strings.writer, id, name,
                                               string(unifier, description), type, mode, value_type,
                                               base, exponent, unit);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_class(void *context, OTF2_MetricRef id, uint8_t count,
                                  const OTF2_MetricMemberRef *own_members,
                                  OTF2_MetricOccurrence occurrence, OTF2_RecorderKind recorder_kind)
{
    struct unifier *unifier = context;
    OTF2_MetricMemberRef members[UINT8_MAX];
    uint64_t fields[2 + UINT8_MAX] = {occurrence, recorder_kind};
    for (size_t i = 0; i < count; i++)
        fields[2 + i] = members[i] = mapped(unifier, UNIFY_MEMBER, own_members[i]);
    if (assign_shared(unifier, UNIFY_METRIC, id, &id, fields, 2 + (size_t)count))
        OTF2_GlobalDefWriter_WriteMetricClass(unifier->strings.writer, id, count, members,
                                              occurrence, recorder_kind);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_instance(void *context, OTF2_MetricRef id, OTF2_MetricRef class_ref,
                                     OTF2_LocationRef recorder, OTF2_MetricScope scope_type,
                                     uint64_t scope)
{
    struct unifier *unifier = context;
    class_ref = mapped(unifier, UNIFY_METRIC, class_ref);
    scope =
        mapped(unifier, scope_type == OTF2_SCOPE_LOCATION_GROUP ? UNIFY_GROUP : UNIFY_NODE, scope);
    OTF2_GlobalDefWriter_WriteMetricInstance(
        unifier->strings.writer, assign_new(unifier, UNIFY_METRIC, id), class_ref,
        mapped(unifier, UNIFY_LOCATION, recorder), scope_type, scope);
    return OTF2_CALLBACK_SUCCESS;
}

static void read_definitions(struct unifier *unifier, OTF2_Reader *reader)
{
    OTF2_GlobalDefReaderCallbacks *callbacks = must(OTF2_GlobalDefReaderCallbacks_New());
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks, on_string);
    OTF2_GlobalDefReaderCallbacks_SetAttributeCallback(callbacks, on_attribute);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(callbacks, on_node);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeDomainCallback(callbacks, on_domain);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(callbacks, on_group);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupPropertyCallback(callbacks, on_group_property);
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks, on_location);
    OTF2_GlobalDefReaderCallbacks_SetLocationPropertyCallback(callbacks, on_location_property);
    OTF2_GlobalDefReaderCallbacks_SetRegionCallback(callbacks, on_region);
    OTF2_GlobalDefReaderCallbacks_SetMetricMemberCallback(callbacks, on_member);
    OTF2_GlobalDefReaderCallbacks_SetMetricClassCallback(callbacks, on_class);
    OTF2_GlobalDefReaderCallbacks_SetMetricInstanceCallback(callbacks, on_instance);
    OTF2_GlobalDefReader *definitions = OTF2_Reader_GetGlobalDefReader(reader);
    OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, unifier);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &(uint64_t){0});
}

static void forget_part(struct unifier *unifier)
{
    for (size_t kind = 0; kind < UNIFY_KINDS; kind++)
        unifier->maps[kind].count = 0;
    array_for_each (text, &unifier->texts)
        free(*text);
    unifier->texts.count = 0;
}

int unify_part(struct unifier *unifier, const struct merge_part *part)
{
    forget_part(unifier);
    unifier->part = part;
    OTF2_Reader *reader = must(OTF2_Reader_Open(part->anchor));
    OTF2_Reader_SetSerialCollectiveCallbacks(reader);
    uint64_t event_chunk_size = 0;
    OTF2_Reader_GetChunkSize(reader, &event_chunk_size, &(uint64_t){0});
    read_definitions(unifier, reader);
    OTF2_Reader_Close(reader);
    if (unifier->is_foreign || event_chunk_size != OTF2_CHUNK_SIZE_MIN)
        return fail(EINVAL, "%s was rewritten by another tool; merge the original", part->anchor);
    return 0;
}

void unify_add_fact(struct unifier *unifier, const char *key, const char *value)
{
    AUTO_FREE char *name = xasprintf("metrihost::%s", key);
    OTF2_StringRef name_ref = otf2_strings_ref(&unifier->strings, name);
    OTF2_GlobalDefWriter_WriteLocationGroupProperty(
        unifier->strings.writer, mapped(unifier, UNIFY_GROUP, 0), name_ref, OTF2_TYPE_STRING,
        (OTF2_AttributeValue){.stringRef = otf2_strings_ref(&unifier->strings, value)});
}

void unifier_free(struct unifier *unifier)
{
    forget_part(unifier);
    free(unifier->texts.items);
    for (size_t kind = 0; kind < UNIFY_KINDS; kind++)
        free(unifier->maps[kind].items);
    HASH_FREE(unifier->table, free);
    otf2_strings_free(&unifier->strings);
}
