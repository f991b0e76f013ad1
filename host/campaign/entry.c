#include "campaign/entry.h"

#include <stdlib.h>
#include <string.h>

#include "base/stored_json.h"

/* Format 1 stores a value's quality as one sentence, which begins with one of these. */
#define MARK_ESTIMATE "estimate: "
#define MARK_INVALID "unknown: "
#define MARK_PARTIAL "partial: "

static const char *const kind_names[] = {
    [ENTRY_OTHER] = "",  [ENTRY_IDLE] = "idle",   [ENTRY_WARMUP] = "warmup",
    [ENTRY_RUN] = "run", [ENTRY_START] = "start", [ENTRY_PAUSE] = "pause",
    [ENTRY_END] = "end",
};

static const char *const status_names[] = {
    [RUN_OK] = "ok", [RUN_FAILED] = "failed", [RUN_TIMEOUT] = "timeout", [RUN_INVALID] = "invalid"};

struct log_entry entry_new(enum log_kind kind)
{
    return (struct log_entry){.kind = kind,
                              .exit_status = -1,
                              .celsius = NAN,
                              .watts = NAN,
                              .own_cpu_seconds = NAN,
                              .other_cpu_seconds = NAN,
                              .own_joules = NAN,
                              .load = NAN};
}

void entry_free(struct log_entry *entry)
{
    free(entry->values.items);
    free(entry->batch_job.items);
    free(entry->machine.items);
    free(entry->settings.items);
    strings_free(&entry->warnings);
    texts_free(&entry->texts);
}

const char *entry_keep(struct log_entry *entry, const char *text)
{
    return texts_keep(&entry->texts, text);
}

const struct run_value *entry_value(const struct log_entry *entry, const char *name)
{
    array_for_each (value, &entry->values)
        if (strcmp(value->name, name) == 0)
            return value;
    return NULL;
}

void entry_set_value(struct log_entry *entry, struct run_value value)
{
    value.name = entry_keep(entry, value.name);
    value.unit = entry_keep(entry, value.unit);
    quality_keep_reasons(&entry->texts, &value.quality);
    struct run_value *place = (struct run_value *)entry_value(entry, value.name);
    if (!place)
        place = array_push(&entry->values);
    *place = value;
}

void entry_add_part(struct log_entry *entry, const char *name, const struct log_entry *part)
{
    array_for_each (value, &part->values) {
        struct run_value renamed = *value;
        renamed.name = texts_format(&entry->texts, "%s:%s", name, value->name);
        entry_set_value(entry, renamed);
    }
    if (part->status != RUN_OK)
        entry_exclude(entry, part->status, "%s", part->reason);
}

double entry_number(const struct log_entry *entry, const char *name)
{
    const struct run_value *value = entry_value(entry, name);
    return value ? value->number : NAN;
}

/* The columns that runs.csv has besides the metrics. */
bool entry_reserves(const char *name)
{
    return text_matches(name,
                        "@(energy|seconds|power|energy_delay|net_energy|run|block|status|reason|"
                        "trace|outlier|started|session|configuration|celsius|command|"
                        "exit_status|inexact|other_cpu_seconds)");
}

bool entry_lacks_energy(const struct log_entry *entry)
{
    const struct run_value *energy = entry_value(entry, VALUE_ENERGY);
    return energy && isnan(energy->number);
}

void entry_exclude(struct log_entry *entry, enum run_status status, const char *format, ...)
{
    if (entry->status != RUN_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    entry->reason = texts_take(&entry->texts, xvasprintf(format, arguments));
    va_end(arguments);
    entry->status = status;
}

const char *entry_status_name(enum run_status status)
{
    return status_names[status];
}

char *entry_mark(const struct quality *quality)
{
    if (quality->partial && quality->estimate)
        return xasprintf(MARK_PARTIAL "%s; " MARK_ESTIMATE "%s", quality->partial,
                         quality->estimate);
    if (quality->partial)
        return xasprintf(MARK_PARTIAL "%s", quality->partial);
    if (quality->invalid)
        return xasprintf(MARK_INVALID "%s", quality->invalid);
    return quality->estimate ? xasprintf(MARK_ESTIMATE "%s", quality->estimate) : NULL;
}

static const char *after(const char *prefix, const char *text)
{
    return text_skip(&text, prefix) ? text : NULL;
}

/* The inverse of entry_mark. The reasons point into `mark`, which may be cut in two. */
static struct quality decode_mark(char *mark)
{
    struct quality quality = QUALITY_EXACT;
    quality.estimate = after(MARK_ESTIMATE, mark);
    quality.invalid = after(MARK_INVALID, mark);
    quality.partial = after(MARK_PARTIAL, mark);
    char *second = strstr(mark, "; " MARK_ESTIMATE);
    if (quality.partial && second) {
        quality.estimate = after("; " MARK_ESTIMATE, second);
        *second = '\0';
    }
    return quality;
}

static void encode_marks(struct json_writer *json, const struct log_entry *entry)
{
    size_t count = 0;
    array_for_each (value, &entry->values) {
        AUTO_FREE char *mark = entry_mark(&value->quality);
        if (mark && count++ == 0)
            json_begin_object(json, "marks");
        json_write_if_set(json, value->name, mark);
    }
    if (count)
        json_end_object(json);
}

static void encode_if_known(struct json_writer *json, const char *key, double number)
{
    if (!isnan(number))
        json_write_rounded(json, key, number);
}

static const char *key_of_number(enum log_kind kind)
{
    return kind == ENTRY_IDLE ? "after_run" : kind_names[kind];
}

void entry_encode_run(struct json_writer *json, const struct log_entry *entry)
{
    json_write_integer(json, key_of_number(entry->kind), entry->number);
    if (entry->block)
        json_write_integer(json, "block", entry->block);
    json_write_text(json, "configuration", entry->configuration);
    json_write_integer(json, "session", entry->session);
    json_write_text(json, "started", entry->started);
    json_write_rounded(json, "celsius", entry->celsius);
    json_write_text(json, "status", status_names[entry->status]);
    if (entry->exit_status >= 0)
        json_write_integer(json, "exit_status", entry->exit_status);
    json_write_if_set(json, "reason", entry->reason);
    if (entry->kind == ENTRY_IDLE)
        json_write_rounded(json, "watts", entry->watts);
    json_begin_object(json, "values");
    array_for_each (value, &entry->values)
        json_write_rounded(json, value->name, value->number);
    json_end_object(json);
    encode_marks(json, entry);
    json_write_if_set(json, "meter", entry->meter);
    if (entry->warnings.count)
        json_write_strings(json, "warnings", &entry->warnings);
    if (entry->nodes)
        json_write_integer(json, "nodes", entry->nodes);
    encode_if_known(json, "own_cpu_seconds", entry->own_cpu_seconds);
    encode_if_known(json, "other_cpu_seconds", entry->other_cpu_seconds);
    encode_if_known(json, "own_joules", entry->own_joules);
    if (entry->is_busy)
        json_write_bool(json, "busy_machine", true);
    if (entry->settings.count)
        facts_encode(json, "settings", &entry->settings);
    if (entry->left_processes)
        json_write_bool(json, "left_processes", true);
    json_write_if_set(json, "trace", entry->trace);
}

void entry_encode(struct json_writer *json, const struct log_entry *entry)
{
    json_begin_object(json, NULL);
    json_write_text(json, "kind", kind_names[entry->kind]);
    if (entry->kind < ENTRY_START) {
        entry_encode_run(json, entry);
        json_begin_object(json, "units");
        array_for_each (value, &entry->values)
            json_write_text(json, value->name, value->unit);
        json_end_object(json);
    } else {
        json_write_if_set(json, "no_energy", entry->no_energy);
        json_write_text(json, "started", entry->started);
        json_write_rounded(json, "celsius", entry->celsius);
        json_write_rounded(json, "load", entry->load);
        array_for_each (fact, &entry->batch_job)
            json_write_text(json, fact->key, fact->value);
        facts_encode(json, "machine", &entry->machine);
    }
    json_end_object(json);
}

static unsigned decode_name(const char *name, const char *const *names, unsigned count,
                            unsigned otherwise)
{
    for (unsigned i = 0; name && i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return otherwise;
}

static void decode_values(struct json_object *json, struct log_entry *entry)
{
    struct json_object *values = stored_json_member(json, "values");
    struct json_object *units = stored_json_member(json, "units");
    struct json_object *marks = stored_json_member(json, "marks");
    const char *name;
    for (size_t i = 0; (name = stored_json_key_at(values, i)); i++) {
        const char *unit = stored_json_text(units, name), *stored = stored_json_text(marks, name);
        AUTO_FREE char *mark = xstrdup(or_empty(stored));
        entry_set_value(entry, (struct run_value){.name = name,
                                                  .unit = or_empty(unit),
                                                  .number = stored_json_number(values, name),
                                                  .quality = decode_mark(mark)});
    }
}

/* The load and the batch job are logged for people, and no result depends on them. */
bool entry_decode(const char *line, struct log_entry *entry)
{
    CLEANUP(stored_json_free) struct json_object *json = stored_json_parse(line);
    const char *kind = stored_json_text(json, "kind"), *status = stored_json_text(json, "status");
    *entry = entry_new(decode_name(kind, kind_names, COUNT_OF(kind_names), ENTRY_OTHER));
    if (!kind)
        return false;
    entry->started = entry_keep(entry, stored_json_text(json, "started"));
    entry->celsius = stored_json_number(json, "celsius");
    entry->number = stored_json_count(json, key_of_number(entry->kind));
    entry->block = stored_json_count(json, "block");
    entry->session = stored_json_count(json, "session");
    entry->configuration = entry_keep(entry, stored_json_text(json, "configuration"));
    entry->trace = entry_keep(entry, stored_json_text(json, "trace"));
    entry->status = decode_name(status, status_names, COUNT_OF(status_names), RUN_FAILED);
    entry->reason = entry_keep(entry, stored_json_text(json, "reason"));
    if (stored_json_member(json, "exit_status"))
        entry->exit_status = (int)stored_json_count(json, "exit_status");
    decode_values(json, entry);
    entry->meter = entry_keep(entry, stored_json_text(json, "meter"));
    entry->watts = stored_json_number(json, "watts");
    /* The earliest logs have no watts. */
    if (isnan(entry->watts))
        entry->watts = entry_number(entry, VALUE_ENERGY) / entry_number(entry, VALUE_SECONDS);
    entry->own_cpu_seconds = stored_json_number(json, "own_cpu_seconds");
    entry->other_cpu_seconds = stored_json_number(json, "other_cpu_seconds");
    entry->own_joules = stored_json_number(json, "own_joules");
    entry->is_busy = stored_json_count(json, "busy_machine");
    entry->nodes = stored_json_count(json, "nodes");
    entry->left_processes = stored_json_count(json, "left_processes");
    stored_json_strings(json, "warnings", &entry->warnings);
    entry->no_energy = entry_keep(entry, stored_json_text(json, "no_energy"));
    facts_decode(stored_json_member(json, "machine"), &entry->machine, &entry->texts);
    facts_decode(stored_json_member(json, "settings"), &entry->settings, &entry->texts);
    return true;
}
