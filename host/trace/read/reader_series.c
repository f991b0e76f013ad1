/* Finds the series that a value belongs to, and reads the notes on it. */
#include "trace/read/reader_internal.h"

#include <inttypes.h>

#include "base/stored_json.h"
#include "model/job_part.h"
#include "model/series.h"

static struct series_key noted_key(const struct trace *trace, const struct trace_series *series,
                                   int64_t pid)
{
    return (struct series_key){
        .location = series->location->index,
        .metric = model_find_metric(trace, series->metric->stored_name)->index,
        .scope = series->scope,
        .target = series->scope == SCOPE_PROCESS ? (uint64_t)pid : 0,
    };
}

/* Adds a copy of `shape` unless the key is known. */
static struct trace_series *find_series(struct trace *trace, struct series_key key,
                                        const struct trace_series *shape)
{
    struct series_entry *entry;
    HASH_FIND(hh, trace->reader->series, &key, sizeof key, entry);
    if (entry)
        return &entry->series;
    entry = xcalloc(1, sizeof *entry);
    entry->key = key;
    entry->series = *shape;
    entry->series.index = trace->series.count;
    *array_push(&trace->series) = &entry->series;
    struct trace_location *location = trace->locations.items[shape->location->index];
    entry->series.slot = location->series.count;
    *array_push(&location->series) = &entry->series;
    HASH_ADD(hh, trace->reader->series, key, sizeof key, entry);
    return &entry->series;
}

static void scope_to_location(struct trace_series *series, const struct trace_location *location)
{
    series->scope = location->process ? SCOPE_PROCESS : SCOPE_RUN;
    if (location->is_thread)
        series->scope = SCOPE_THREAD;
    series->thread = location->is_thread ? location : NULL;
    series->process = location->process;
    series->host = location->host;
}

static void scope_to_node(struct trace_series *series, const struct definition *node)
{
    const struct definition *host = model_host_node(node);
    series->scope = host || node->node.parent ? SCOPE_HOST : SCOPE_ONCE;
    if (host)
        series->host = host->name;
    if (series->scope == SCOPE_HOST && node != host)
        series->part = node->name;
}

static bool scope_to_instance(const struct trace *trace, struct trace_series *series,
                              const struct metric_definition *instance)
{
    static const enum definition_kind kinds[] = {
        [OTF2_SCOPE_LOCATION] = DEF_LOCATION,
        [OTF2_SCOPE_LOCATION_GROUP] = DEF_GROUP,
        [OTF2_SCOPE_SYSTEM_TREE_NODE] = DEF_NODE,
        [OTF2_SCOPE_GROUP] = DEF_SET,
    };
    if (instance->scope_kind >= COUNT_OF(kinds))
        return false;
    enum definition_kind kind = kinds[instance->scope_kind];
    const struct definition *scope = definition_find(trace->reader, kind, instance->scope);
    if (!scope)
        return false;
    series->scope = SCOPE_RUN;
    if (kind == DEF_LOCATION) {
        scope_to_location(series, scope->location.model);
    } else if (kind == DEF_NODE) {
        scope_to_node(series, scope);
    } else if (kind == DEF_SET) {
        series->part = scope->name;
    } else if (scope->group.process) {
        series->scope = SCOPE_PROCESS;
        series->process = scope->group.process;
        series->host = series->process->host;
    }
    return true;
}

/* In another tool's trace, the locations that `merge --scorep` added. Their notes have no pid. */
static bool has_notes(const struct trace *trace, const struct trace_location *location)
{
    return definition_find(trace->reader, DEF_LOCATION, location->id)->location.notes.count > 0;
}

int series_bind(struct trace *trace, struct metric_definition *metric,
                const struct trace_location *location)
{
    struct trace_series shape = {
        .location = location, .host = location->host, .source = "", .quality.coverage = NAN};
    if (!metric->is_instance) {
        scope_to_location(&shape, location);
    } else if (!scope_to_instance(trace, &shape, metric)) {
        int error = reader_flaw(trace, "such values count for the location that holds them",
                                "a metric's scope, %" PRIu64 ", is not defined", metric->scope);
        if (error)
            return error;
        scope_to_location(&shape, location);
    }

    size_t count = metric->model->metrics.count;
    if (!metric->series)
        metric->series = xcalloc(count, sizeof *metric->series);
    for (size_t i = 0; i < count; i++) {
        shape.metric = metric->model->metrics.items[i];
        struct series_key key = {location->index, metric->members[i],
                                 metric->is_instance ? metric->scope_kind + 1u : 0, metric->scope};
        if (trace_is_ours(trace))
            key = noted_key(trace, &shape, shape.process ? shape.process->pid : -1);
        else if (has_notes(trace, location))
            key = noted_key(trace, &shape, 0);
        struct trace_series *series = find_series(trace, key, &shape);
        /* A note gave it the first member of that name, or that member for its origin. */
        if (!model_same_meaning(series->metric, shape.metric))
            series->metric = shape.metric;
        series->process = shape.process;
        metric->series[i] = series;
    }
    metric->bound_to = location;
    return 0;
}

struct parsed_note {
    struct series_note note; /* its texts are the reader's */
    const struct metric *metric;
};

static bool parse_note(struct trace *trace, const char *text, struct parsed_note *parsed)
{
    CLEANUP(stored_json_free) struct json_object *object = stored_json_parse(text);
    struct series_note *note = &parsed->note;
    struct texts **texts = &trace->reader->texts;
    if (!series_note_decode(object, note))
        return false;
    parsed->metric = model_find_metric(trace, note->metric);
    note->metric = NULL;
    note->source = note->source ? texts_keep(texts, note->source) : "";
    quality_keep_reasons(texts, &note->quality);
    return parsed->metric;
}

/* Thousands of threads have the same few notes, so each is parsed once. */
static int read_note(struct trace *trace, const struct trace_location *location,
                     struct definition *text)
{
    if (!text->note) {
        text->note = xcalloc(1, sizeof *text->note);
        if (!parse_note(trace, text->name, text->note))
            return reader_damaged(trace->path,
                                  "a note on location %" PRIu64 " names no metric and scope",
                                  location->id);
    }
    const struct series_note *note = &text->note->note;
    struct trace_series shape = {.metric = text->note->metric,
                                 .location = location,
                                 .scope = note->scope,
                                 .host = location->host};
    if (shape.scope == SCOPE_THREAD)
        scope_to_location(&shape, location);
    struct trace_series *series = find_series(trace, noted_key(trace, &shape, note->pid), &shape);
    series->source = note->source;
    series->energy = note->energy;
    if (shape.scope >= SCOPE_RUN) {
        AUTO_FREE char *key = xasprintf("%s" FACT_SUFFIX_UPDATE_NS, note->source);
        series->update_ns = (uint64_t)facts_number(&location->run->facts, key,
                                                   (int64_t)quirks_update_ns(note->source));
    }
    series->quality = note->quality;
    ((struct series_entry *)series)->is_peak = note->is_peak;
    if (!trace_is_ours(trace))
        trace->metrics.items[shape.metric->index]->is_peak |= note->is_peak;
    return 0;
}

static bool has_ambiguous_note(void *trace, const struct trace_location *location)
{
    array_for_each (series, &location->series)
        if (model_name_is_ambiguous(trace, (*series)->metric->stored_name))
            return true;
    return false;
}

static int ignore_sample(void *trace, const struct trace_sample *sample)
{
    return 0;
}

/* Merged runs may have one name with two units or scales. Only records tell which a note means. */
static int find_members(struct trace *trace)
{
    array_for_each (metric, &trace->metrics)
        if (model_name_is_ambiguous(trace, (*metric)->stored_name))
            return trace_read(trace, &(struct trace_visitor){.context = trace,
                                                             .wants = has_ambiguous_note,
                                                             .sample = ignore_sample});
    return 0;
}

/* Merged runs share a member wherever it looks the same, whoever measured it. */
static void separate_origins(struct trace *trace)
{
    const struct trace_run *run = NULL;
    bool is_node = false;
    for (struct series_entry *entry = trace->reader->series; entry; entry = entry->hh.next) {
        struct trace_series *series = &entry->series;
        if (run != series->location->run) {
            run = series->location->run;
            is_node = job_part_decode(&run->facts).is_node;
        }
        struct metric *metric =
            model_metric_from(trace, series->metric,
                              (struct metric_origin){.source = series->source,
                                                     .is_node = is_node,
                                                     .is_energy = series->energy != ENERGY_NONE});
        metric->is_peak |= (entry->is_peak && metric->mode == MODE_ABSOLUTE) ||
                           quirks_is_peak(trace, metric, series->source);
        series->metric = metric;
    }
}

int series_read_notes(struct trace *trace)
{
    array_for_each (at, &trace->reader->archive->definitions[DEF_LOCATION])
        array_for_each (note, &(*at)->location.notes) {
            int error = read_note(trace, (*at)->location.model, *note);
            if (error)
                return error;
        }
    return 0;
}

int series_find_metrics(struct trace *trace)
{
    if (!trace_is_ours(trace))
        return 0;
    int error = find_members(trace);
    if (!error)
        separate_origins(trace);
    return error;
}
