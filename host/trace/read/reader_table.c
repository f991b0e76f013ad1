/* Holds an archive's definitions, and finds them by id. */
#include "trace/read/reader_internal.h"

#include <stddef.h>

struct displaced_definition {
    struct definition *definition;
    UT_hash_handle hh;
};

struct definition *definition_find(const struct trace_reader *reader, enum definition_kind kind,
                                   uint64_t id)
{
    const struct definition_table *table = &reader->archive->definitions[kind];
    if (id < table->count && table->items[id]->id == id)
        return table->items[id];
    struct displaced_definition *found;
    HASH_FIND(hh, table->displaced, &id, sizeof id, found);
    return found ? found->definition : NULL;
}

/* A trace can have millions of strings, regions and contexts, which need little room. */
static size_t size_of(enum definition_kind kind)
{
    if (kind == DEF_STRING || kind == DEF_CONTEXT)
        return offsetof(struct definition, context) + sizeof(void *);
    if (kind == DEF_REGION)
        return offsetof(struct definition, region) + sizeof(struct region_definition);
    return sizeof(struct definition);
}

struct definition *definition_add(struct trace_reader *reader, enum definition_kind kind,
                                  uint64_t id)
{
    struct definition_table *table = &reader->archive->definitions[kind];
    struct definition *definition = xcalloc(1, size_of(kind));
    definition->id = id;
    if (id != table->count) {
        struct displaced_definition *entry = xcalloc(1, sizeof *entry);
        entry->definition = definition;
        HASH_ADD_KEYPTR(hh, table->displaced, &definition->id, sizeof id, entry);
    }
    return *array_push(table) = definition;
}

static void free_definition(enum definition_kind kind, struct definition *definition)
{
    if (kind == DEF_STRING) {
        free((char *)definition->name);
        free(definition->note);
    }
    if (kind == DEF_REGION)
        free(definition->region.function);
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

void definitions_free(struct archive_reader *archive)
{
    for (enum definition_kind kind = 0; kind < DEF_KINDS; kind++) {
        struct definition_table *table = &archive->definitions[kind];
        HASH_FREE(table->displaced, free);
        array_for_each (definition, table)
            free_definition(kind, *definition);
        free(table->items);
    }
}
