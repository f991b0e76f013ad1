/* Finds the threads that need no location, and lists them in properties of the run. */
#include <string.h>

#include "model/series.h"
#include "trace/convert/archive.h"

/* Its start, its exit counts, and the last value of a timeline that no tick has read. */
enum { MOST_SAMPLES = 3 };

/* A property must fit into an OTF2 chunk. */
enum { PROPERTY_BYTES = 64 << 10, BYTES_OF_A_THREAD = 160, BYTES_OF_A_TOTAL = 25 };
enum { MOST_COLUMNS = 64, LONGEST_NAME = 256 };

static bool may_be_short(const struct layout_location *location, const bool *has_location)
{
    if (location->scope != SCOPE_THREAD || location->streams.count != 1)
        return false;
    const struct recorded_stream *stream = location->streams.items[0];
    if (stream->is_of_guest || stream->column_count == 0 || stream->column_count > MOST_COLUMNS ||
        stream->pid < 0 || (location->name && strlen(location->name) > LONGEST_NAME))
        return false;
    for (size_t i = 0; i < stream->column_count; i++) {
        const struct recorded_column *column = &stream->columns[i];
        if (!has_location[column->metric->index] || column->metric->mode != MODE_ACCUMULATED ||
            column->metric->type == TYPE_INT64 || column->samples == 0 ||
            column->samples > MOST_SAMPLES || column->head_start)
            return false;
    }
    return true;
}

struct trial {
    const struct recorded_stream *stream;
    struct short_thread thread; /* with the journal's times */
    size_t samples;
    bool fits;
};

static int try_sample(void *context, void *owner, const struct record_timed *sample)
{
    struct trial *trial = context;
    const struct recorded_stream *stream = trial->stream;
    bool is_first = trial->samples++ == 0;
    if (is_first)
        trial->thread.start = sample->time;
    trial->fits &= trial->samples <= 2 || sample->time == trial->thread.end;
    trial->thread.end = sample->time;
    for (size_t i = 0; i < stream->column_count; i++) {
        uint8_t flags = sample_flags(sample, stream->column_count, i);
        union value value = sample_values(sample)[i];
        bool is_there = !(flags & METRIHOST_VALUE_MISSING);
        trial->fits &= !(flags & (METRIHOST_VALUE_RESTART | METRIHOST_VALUE_LAGS));
        if (is_first) {
            trial->fits &= is_there && value.u == 0;
        } else if (is_there) {
            trial->fits &= stream->columns[i].metric->type != TYPE_DOUBLE || isfinite(value.d);
            trial->thread.totals[i] = (struct short_total){.is_known = true, .value = value};
        }
    }
    return 0;
}

/* Adds it to layout->short_threads if its samples say no more than a struct short_thread does. */
static int try_location(struct layout *layout, struct recording *recording, uint64_t started,
                        const struct layout_location *location)
{
    const struct recorded_stream *stream = location->streams.items[0];
    struct trial trial = {
        .stream = stream,
        .thread = {.pid = stream->pid,
                   .tid = stream->tid,
                   .name = location->name ? location->name : "",
                   .process = location->process_group - 1,
                   .totals = xcalloc(stream->column_count, sizeof(struct short_total))},
        .fits = true,
    };
    int error = spool_replay(&recording->spool, &stream->lane, 1, try_sample, &trial);
    if (error || !trial.fits || trial.thread.start < started) {
        free(trial.thread.totals);
        return error;
    }
    trial.thread.start -= started;
    trial.thread.end -= started;
    *array_push(&layout->short_threads) =
        (struct layout_short_thread){.stream = stream, .thread = trial.thread};
    return 0;
}

/*
 * The first thread that has a metric keeps its location. Merged runs can have different metrics of
 * one name, and only records tell them apart.
 */
int layout_take_short_threads(struct layout *layout, struct recording *recording)
{
    uint64_t started = (uint64_t)facts_number(&recording->facts, FACT_STARTED, INT64_MAX);
    AUTO_FREE bool *has_location = xcalloc(recording->metrics.count, sizeof *has_location);
    size_t kept = 0;
    int error = 0;
    array_for_each (location, &layout->locations) {
        size_t before = layout->short_threads.count;
        if (!error && may_be_short(location, has_location))
            error = try_location(layout, recording, started, location);
        if (layout->short_threads.count > before) {
            free(location->streams.items);
            continue;
        }
        array_for_each (stream, &location->streams)
            for (size_t i = 0; location->scope == SCOPE_THREAD && i < (*stream)->column_count; i++)
                has_location[(*stream)->columns[i].metric->index] = true;
        layout->locations.items[kept++] = *location;
    }
    layout->locations.count = kept;
    return error;
}

/* A recording's equal texts have one address. */
static bool same_quality(const struct quality *a, const struct quality *b)
{
    return a->estimate == b->estimate && a->partial == b->partial && a->invalid == b->invalid &&
           a->missed == b->missed &&
           (a->coverage == b->coverage || (isnan(a->coverage) && isnan(b->coverage)));
}

static bool same_notes(const struct recorded_stream *a, const struct recorded_stream *b)
{
    bool same = a->column_count == b->column_count;
    for (size_t i = 0; same && i < a->column_count; i++)
        same = a->columns[i].metric == b->columns[i].metric &&
               same_quality(&a->columns[i].quality, &b->columns[i].quality);
    return same;
}

const char *archive_next_short_threads(struct archive_writer *archive, size_t *done)
{
    const struct layout *layout = &archive->layout;
    if (*done == layout->short_threads.count)
        return NULL;
    const struct recorded_stream *first = layout->short_threads.items[*done].stream;
    const struct metric *metrics[MOST_COLUMNS];
    struct json_writer *json = archive_begin_json(archive);
    json_begin_array(json, "series");
    for (size_t i = 0; i < first->column_count; i++) {
        metrics[i] = first->columns[i].metric;
        struct series_note note = archive_series_note(first, &first->columns[i]);
        json_begin_object(json, NULL);
        series_note_encode(json, &note);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "threads");
    for (size_t bytes = 0; *done < layout->short_threads.count && bytes < PROPERTY_BYTES; ++*done) {
        const struct layout_short_thread *next = &layout->short_threads.items[*done];
        if (!same_notes(first, next->stream))
            break;
        short_thread_encode(json, &next->thread, metrics, first->column_count);
        bytes += BYTES_OF_A_THREAD + first->column_count * BYTES_OF_A_TOTAL +
                 6 * strlen(next->thread.name); /* a byte may become \u001f */
    }
    json_end_array(json);
    return archive_end_json(archive);
}
