/*
 * pprof's profile.proto, not compressed. The fields of a Profile may come in any order, so each is
 * written as soon as it is known.
 */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "common/clock.h"
#include "export/export_internal.h"

/* The numbers of the fields, by message. */
// clang-format off
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD,
       PROFILE_COMMENT, PROFILE_DEFAULT_TYPE };
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYMBOL, FUNCTION_FILE, FUNCTION_FIRST_LINE };
enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };
// clang-format on

struct proto_message {
    uint8_t *items;
    size_t count;
};

/* A string, mapping, function or location that has been written. The summary's texts are pooled. */
struct pprof_entry {
    struct pprof_key {
        const void *subject;
        const char *file;
        uint32_t field, line;
    } key;
    uint64_t id;
    UT_hash_handle hh;
};

struct pprof {
    FILE *out;
    const struct summary *summary;
    struct pprof_entry *entries;
    uint64_t counts[PROFILE_STRING + 1]; /* by field */
};

static void put_varint(struct proto_message *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *array_push(message) = (uint8_t)(value | 0x80);
    *array_push(message) = (uint8_t)value;
}

static void put_number(struct proto_message *message, unsigned field, uint64_t value)
{
    put_varint(message, field << 3 | WIRE_VARINT);
    put_varint(message, value);
}

static void put_bytes(struct proto_message *message, unsigned field, const void *bytes, size_t size)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, size);
    for (size_t i = 0; i < size; i++)
        *array_push(message) = ((const uint8_t *)bytes)[i];
}

/* Frees `inner`. */
static void put_message(struct proto_message *message, unsigned field, struct proto_message inner)
{
    put_bytes(message, field, inner.items, inner.count);
    free(inner.items);
}

/* Writes fields of the Profile, and frees them. */
static void write_fields(const struct pprof *pprof, struct proto_message fields)
{
    fwrite_unlocked(fields.items, 1, fields.count, pprof->out);
    free(fields.items);
}

static void write_message(const struct pprof *pprof, unsigned field, struct proto_message message)
{
    struct proto_message fields = {0};
    put_message(&fields, field, message);
    write_fields(pprof, fields);
}

/* Ids count from 1. */
static bool is_new(struct pprof *pprof, struct pprof_key key, uint64_t *id)
{
    struct pprof_entry *entry;
    HASH_FIND_OR_ADD(pprof->entries, key, key, entry); // NOLINT: the key is whole
    bool was_added = entry->id == 0;
    if (was_added)
        entry->id = ++pprof->counts[key.field];
    *id = entry->id;
    return was_added;
}

static uint64_t string_index(struct pprof *pprof, const char *text)
{
    uint64_t id;
    if (is_new(pprof, (struct pprof_key){.field = PROFILE_STRING, .subject = text}, &id)) {
        AUTO_FREE char *safe = printable(text);
        struct proto_message fields = {0};
        put_bytes(&fields, PROFILE_STRING, safe, strlen(safe));
        write_fields(pprof, fields);
    }
    return id - 1;
}

/* Since it has its functions, pprof does not look for the file. */
static uint64_t mapping_id(struct pprof *pprof, const char *path)
{
    uint64_t id;
    if (is_new(pprof, (struct pprof_key){.field = PROFILE_MAPPING, .subject = path}, &id)) {
        struct proto_message mapping = {0};
        put_number(&mapping, MAPPING_ID, id);
        put_number(&mapping, MAPPING_FILE, string_index(pprof, path));
        put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
        write_message(pprof, PROFILE_MAPPING, mapping);
    }
    return id;
}

/* In pprof a line has no file of its own, so a function is there once for each of its files. */
static uint64_t function_id(struct pprof *pprof, const struct profile_node *node)
{
    const struct profile_function *function = node->function;
    const char *file = node->line ? node->file : function->file;
    uint64_t id;
    if (is_new(pprof,
               (struct pprof_key){.field = PROFILE_FUNCTION, .subject = function, .file = file},
               &id)) {
        struct proto_message message = {0};
        put_number(&message, FUNCTION_ID, id);
        put_number(&message, FUNCTION_NAME, string_index(pprof, function->name));
        put_number(&message, FUNCTION_SYMBOL, string_index(pprof, function->symbol));
        put_number(&message, FUNCTION_FILE, string_index(pprof, file));
        put_number(&message, FUNCTION_FIRST_LINE, file == function->file ? function->line : 0);
        write_message(pprof, PROFILE_FUNCTION, message);
    }
    return id;
}

static uint64_t location_id(struct pprof *pprof, const struct profile_node *node)
{
    struct pprof_key key = {.field = PROFILE_LOCATION,
                            .subject = node->function,
                            .file = node->file,
                            .line = node->line};
    uint64_t id;
    if (is_new(pprof, key, &id)) {
        struct proto_message location = {0}, line = {0};
        put_number(&line, LINE_FUNCTION, function_id(pprof, node));
        put_number(&line, LINE_NUMBER, node->line);
        put_number(&location, LOCATION_ID, id);
        put_number(&location, LOCATION_MAPPING, mapping_id(pprof, node->function->module_path));
        put_message(&location, LOCATION_LINE, line);
        write_message(pprof, PROFILE_LOCATION, location);
    }
    return id;
}

static void write_type(struct pprof *pprof, unsigned field, const char *type, const char *unit)
{
    struct proto_message message = {0};
    put_number(&message, VALUE_TYPE, string_index(pprof, type));
    put_number(&message, VALUE_UNIT, string_index(pprof, unit));
    write_message(pprof, field, message);
}

static bool is_timed(const struct profile *profile)
{
    return !isnan(profile->all.seconds);
}

static void write_header(struct pprof *pprof)
{
    const struct summary *summary = pprof->summary;
    const struct profile *profile = &summary->profile;
    string_index(pprof, "");
    write_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    if (is_timed(profile))
        write_type(pprof, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
    if (profile->has_energy)
        write_type(pprof, PROFILE_SAMPLE_TYPE, "energy", "microjoules");
    array_for_each (counter, &profile->counters) {
        const struct metric *metric = &summary->metrics.items[counter->metric].definition;
        const char *unit = strcmp(metric->unit, "B") == 0 ? "bytes" : metric->unit;
        write_type(pprof, PROFILE_SAMPLE_TYPE, metric->name, *unit ? unit : "count");
    }
    struct proto_message fields = {0};
    if (profile->period_seconds > 0) {
        write_type(pprof, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
        put_number(&fields, PROFILE_PERIOD, (uint64_t)llround(profile->period_seconds * NS_PER_S));
    }
    if (summary->has_wall_time)
        put_number(&fields, PROFILE_TIME, summary->from + (uint64_t)summary->wall_offset);
    put_number(&fields, PROFILE_DURATION, summary->to - summary->from);
    put_number(&fields, PROFILE_DEFAULT_TYPE,
               string_index(pprof, is_timed(profile) ? "cpu" : "samples"));
    if (profile->has_energy || profile->counters.count)
        put_number(&fields, PROFILE_COMMENT,
                   string_index(pprof, "Energy and counters are estimates"));
    write_fields(pprof, fields);
}

/* `path` has the locations of the node and its callers, the outermost first. */
static void write_sample(struct pprof *pprof, const struct profile_node *node, const uint64_t *path)
{
    const struct profile *profile = &pprof->summary->profile;
    const struct profile_cost *cost = &node->self;
    struct proto_message sample = {0}, locations = {0}, values = {0};
    for (size_t i = node->depth + 1; i-- > 0;)
        put_varint(&locations, path[i]);
    put_varint(&values, cost->samples);
    if (is_timed(profile))
        put_varint(&values, (uint64_t)llround(cost->seconds * NS_PER_S));
    if (profile->has_energy)
        put_varint(&values, (uint64_t)llround(cost->joules * 1e6));
    for (size_t i = 0; i < profile->counters.count; i++)
        put_varint(&values, cost->counts ? (uint64_t)llround(cost->counts[i]) : 0);
    put_message(&sample, SAMPLE_LOCATIONS, locations);
    put_message(&sample, SAMPLE_VALUES, values);
    write_message(pprof, PROFILE_SAMPLE, sample);
}

static void write_pprof(FILE *out, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    struct pprof pprof = {.out = out, .summary = summary};
    write_header(&pprof);
    AUTO_FREE uint64_t *path = xcalloc(profile->nodes.count, sizeof *path);
    array_for_each (node, &profile->nodes) {
        path[(*node)->depth] = location_id(&pprof, *node);
        if ((*node)->self.samples)
            write_sample(&pprof, *node, path);
    }
    HASH_FREE(pprof.entries, free);
}

const struct profile_format pprof_format = {
    .is_binary = true, .has_detail = true, .write = write_pprof};
