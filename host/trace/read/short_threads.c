/* Gives each thread of the fact `short_threads` a location and samples, like any other thread's. */
#include "trace/read/reader_internal.h"

#include "base/stored_json.h"
#include "model/series.h"
#include "model/short_thread.h"

struct short_location {
    char *name;
    uint64_t start, end;
    const struct trace_class *start_class, *end_class; /* the latter is NULL if no total is known */
    struct short_total totals[];                       /* by location.series */
};

/* What the threads of one property share. */
struct short_list {
    const struct trace_run *run;
    size_t first_process; /* of the run */
    size_t count;
    const struct metric *metrics[UINT8_MAX];
    struct trace_series series[UINT8_MAX];
};

/* A name is unique in its run, and some location of that run has the metric too. */
static const struct metric *find_metric(const struct trace *trace, const struct trace_run *run,
                                        const char *name)
{
    const struct metric *first = model_find_metric(trace, name);
    if (!first || !model_name_is_ambiguous(trace, name))
        return first;
    array_for_each (series, &trace->series)
        if ((*series)->location->run == run && strcmp((*series)->metric->stored_name, name) == 0)
            return (*series)->metric;
    return NULL;
}

static bool read_notes(struct trace *trace, struct short_list *list, struct json_object *notes)
{
    struct texts **texts = &trace->reader->texts;
    list->count = stored_json_length(notes);
    if (list->count == 0 || list->count > COUNT_OF(list->series))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        struct series_note note;
        if (!series_note_decode(stored_json_at(notes, i), &note))
            return false;
        list->metrics[i] = find_metric(trace, list->run, note.metric);
        if (!list->metrics[i])
            return false;
        quality_keep_reasons(texts, &note.quality);
        list->series[i] = (struct trace_series){
            .slot = i,
            .metric = list->metrics[i],
            .scope = SCOPE_THREAD,
            .source = note.source ? texts_keep(texts, note.source) : "",
            .energy = note.energy,
            .quality = note.quality,
        };
    }
    return true;
}

static const struct trace_class *find_class(struct trace *trace,
                                            const struct metric *const *metrics, size_t count)
{
    array_for_each (known, &trace->classes)
        if ((*known)->metrics.count == count &&
            memcmp((*known)->metrics.items, metrics, count * sizeof *metrics) == 0)
            return *known;
    return model_add_class(trace, metrics, count);
}

static const struct trace_class *class_of_known(struct trace *trace, const struct short_list *list,
                                                const struct short_total *totals)
{
    const struct metric *metrics[UINT8_MAX];
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        if (totals[i].is_known)
            metrics[count++] = list->metrics[i];
    return count ? find_class(trace, metrics, count) : NULL;
}

static void add_location(struct trace *trace, const struct short_list *list,
                         const struct short_location *stored, int64_t tid,
                         const struct trace_process *process)
{
    struct trace_location *location = xcalloc(1, sizeof *location);
    *location = (struct trace_location){
        .index = trace->locations.count,
        .id = trace->locations.count,
        .name = stored->name,
        .host = process->host,
        .is_thread = true,
        .tid = tid,
        .process = process,
        .run = list->run,
        .records = stored->end_class ? 2 : 1,
    };
    *array_push(&trace->locations) = location;
    trace->records += location->records;
    for (size_t i = 0; i < list->count; i++) {
        struct trace_series *series = xcalloc(1, sizeof *series);
        *series = list->series[i];
        series->index = trace->series.count;
        series->location = series->thread = location;
        series->process = process;
        series->host = process->host;
        *array_push(&trace->series) = series;
        *array_push(&location->series) = series;
    }
}

static bool read_thread(struct trace *trace, const struct short_list *list,
                        struct json_object *object)
{
    struct short_location *stored =
        xcalloc(1, sizeof *stored + list->count * sizeof *stored->totals);
    *array_push(&trace->reader->short_locations) = stored;
    struct short_thread thread = {.totals = stored->totals};
    if (!short_thread_decode(object, &thread, list->metrics, list->count))
        return false;
    size_t process = list->first_process + thread.process;
    if (process >= trace->processes.count || trace->processes.items[process]->run != list->run ||
        __builtin_add_overflow(list->run->started, thread.end, &stored->end))
        return false;
    stored->name = xstrdup(thread.name);
    stored->start = list->run->started + thread.start;
    stored->start_class = find_class(trace, list->metrics, list->count);
    stored->end_class = class_of_known(trace, list, stored->totals);
    add_location(trace, list, stored, thread.tid, trace->processes.items[process]);
    return true;
}

static bool read_property(struct trace *trace, struct short_list *list, const char *text)
{
    CLEANUP(stored_json_free) struct json_object *object = stored_json_parse(text);
    struct json_object *threads = stored_json_member(object, "threads");
    bool is_whole = read_notes(trace, list, stored_json_member(object, "series"));
    for (size_t i = 0; is_whole && i < stored_json_length(threads); i++)
        is_whole = read_thread(trace, list, stored_json_at(threads, i));
    return is_whole;
}

/* The properties are taken out of the facts, which are searched often. */
static bool read_run(struct trace *trace, struct short_list *list, struct facts *facts)
{
    size_t kept = 0;
    array_for_each (fact, facts) {
        if (strcmp(fact->key, FACT_SHORT_THREADS) != 0)
            facts->items[kept++] = *fact;
        else if (!read_property(trace, list, fact->value))
            return false;
    }
    facts->count = kept;
    return true;
}

int short_threads_read(struct trace *trace)
{
    struct trace_reader *reader = trace->reader;
    reader->first_short_location = trace->locations.count;
    AUTO_FREE struct short_list *list = xcalloc(1, sizeof *list);
    for (size_t i = 0; trace_is_ours(trace) && i < trace->runs.count; i++) {
        list->run = trace->runs.items[i];
        while (list->first_process < trace->processes.count &&
               trace->processes.items[list->first_process]->run->index < i)
            list->first_process++;
        if (!read_run(trace, list, &trace->runs.items[i]->facts))
            return reader_damaged(reader->archives[reader->archive_count > 1 ? i : 0].anchor,
                                  "its list of short threads cannot be read");
    }
    return 0;
}

bool short_threads_have(const struct trace *trace, const struct trace_location *location)
{
    const struct trace_reader *reader = trace->reader;
    return reader->short_locations.count && location->index >= reader->first_short_location;
}

int short_threads_replay(struct trace *trace, const struct trace_location *location,
                         const struct trace_visitor *visitor)
{
    static const union value zeros[UINT8_MAX];
    struct trace_reader *reader = trace->reader;
    const struct short_location *stored =
        reader->short_locations.items[location->index - reader->first_short_location];
    trace->records_read += location->records;
    if (!visitor->sample)
        return 0;
    struct trace_sample sample = {.time = stored->start,
                                  .location = location,
                                  .metric_class = stored->start_class,
                                  .count = location->series.count,
                                  .series = location->series.items,
                                  .values = zeros};
    int error = visitor->sample(visitor->context, &sample);
    if (error || !stored->end_class)
        return error;

    const struct trace_series *series[UINT8_MAX];
    union value values[UINT8_MAX];
    sample = (struct trace_sample){.time = stored->end,
                                   .location = location,
                                   .metric_class = stored->end_class,
                                   .series = series,
                                   .values = values};
    for (size_t i = 0; i < location->series.count; i++) {
        if (stored->totals[i].is_known) {
            series[sample.count] = location->series.items[i];
            values[sample.count++] = stored->totals[i].value;
        }
    }
    return visitor->sample(visitor->context, &sample);
}

void short_threads_free(struct trace *trace)
{
    array_for_each (stored, &trace->reader->short_locations) {
        free((*stored)->name);
        free(*stored);
    }
    free(trace->reader->short_locations.items);
}
