#include <stdlib.h>
#include <string.h>

#include "trace/convert/archive.h"
#include "trace/convert/finish.h"

enum { MOST_SUBSETS = 4 };

/* Some of a stream's columns, which come together in the samples that lack the others. */
struct subset {
    uint8_t columns[STREAM_MAX_METRICS];
    size_t count;
    OTF2_MetricRef ref;
};

/* How one stream of the location in hand is written. */
struct stream_writer {
    const struct recorded_stream *stream;
    OTF2_MetricRef whole;
    OTF2_MetricRef single[STREAM_MAX_METRICS]; /* defined when first needed */
    struct subset subsets[MOST_SUBSETS];       /* the first that occur */
    size_t subset_count;
    bool has_begun;
};

struct location_writer {
    struct archive_writer *archive;
    OTF2_LocationRef id;
    OTF2_EvtWriter *otf2;
    OTF2_AttributeList *attributes;
    /* By metric, on this location. After exec a thread's count goes on in another stream. */
    const struct stream_writer **last_writers;
    struct call_writer calls;
};

static OTF2_MetricRef define_class(struct archive_writer *archive,
                                   const struct recorded_stream *stream, const uint8_t *columns,
                                   size_t count)
{
    bool on_threads = stream->scope == SCOPE_THREAD;
    size_t size = count * sizeof(OTF2_MetricMemberRef);
    OTF2_MetricMemberRef *members = xcalloc(count, sizeof *members);
    for (size_t i = 0; i < count; i++)
        members[i] = (OTF2_MetricMemberRef)stream->columns[columns[i]].metric->index;

    array_for_each (ref, &archive->class_refs) {
        const struct archive_metric_ref *known = &archive->metric_refs.items[*ref];
        if (known->member_count == count && known->on_threads == on_threads &&
            memcmp(known->members, members, size) == 0) {
            free(members);
            return *ref;
        }
    }
    OTF2_MetricRef ref = (OTF2_MetricRef)archive->metric_refs.count;
    *array_push(&archive->metric_refs) = (struct archive_metric_ref){
        .members = members, .member_count = (uint8_t)count, .on_threads = on_threads};
    *array_push(&archive->class_refs) = ref;
    return ref;
}

/* What samples of these columns name: a class on a thread, an instance elsewhere. */
static OTF2_MetricRef define_ref(struct location_writer *writer,
                                 const struct recorded_stream *stream, const uint8_t *columns,
                                 size_t count)
{
    struct archive_writer *archive = writer->archive;
    OTF2_MetricRef class_ref = define_class(archive, stream, columns, count);
    if (stream->scope == SCOPE_THREAD)
        return class_ref;
    *array_push(&archive->metric_refs) =
        (struct archive_metric_ref){.class_ref = class_ref, .recorder = writer->id};
    return (OTF2_MetricRef)archive->metric_refs.count - 1;
}

/* The same, cached. OTF2_UNDEFINED_METRIC past MOST_SUBSETS, except for a single column. */
static OTF2_MetricRef find_ref(struct location_writer *writer, struct stream_writer *out,
                               const uint8_t *columns, size_t count)
{
    if (count == out->stream->column_count)
        return out->whole;
    if (count == 1) {
        if (out->single[*columns] == OTF2_UNDEFINED_METRIC)
            out->single[*columns] = define_ref(writer, out->stream, columns, 1);
        return out->single[*columns];
    }
    struct subset *subset = out->subsets;
    for (; subset < out->subsets + out->subset_count; subset++)
        if (subset->count == count && memcmp(subset->columns, columns, count) == 0)
            return subset->ref;
    if (out->subset_count == MOST_SUBSETS)
        return OTF2_UNDEFINED_METRIC;
    out->subset_count++;
    memcpy(subset->columns, columns, count);
    subset->count = count;
    return subset->ref = define_ref(writer, out->stream, columns, count);
}

/* A counter that lags catches up in its last value. After a short step, that would be a spike. */
static bool is_too_near_the_end(const struct recorded_stream *stream, uint64_t time, uint8_t flags)
{
    return flags & METRIHOST_VALUE_LAGS && !(flags & METRIHOST_VALUE_RESTART) && stream->end &&
           time + METRIHOST_LAG_SPAN_NS > stream->end;
}

/* A sample that lacks values is one record of a smaller class, or else a record for each value. */
static void write_sample(struct location_writer *writer, struct stream_writer *out,
                         const struct record_timed *sample)
{
    const struct recorded_stream *stream = out->stream;
    bool is_inner = out->has_begun && !(sample->header.flags & SAMPLE_LAST);
    out->has_begun = true;

    uint8_t columns[STREAM_MAX_METRICS], count = 0;
    OTF2_Type types[STREAM_MAX_METRICS];
    OTF2_MetricValue values[STREAM_MAX_METRICS];
    bool restarts[STREAM_MAX_METRICS], any_restarts = false;
    for (size_t i = 0; i < stream->column_count; i++) {
        const struct recorded_column *column = &stream->columns[i];
        uint8_t flags = sample_flags(sample, stream->column_count, i);
        if (column->is_shadowed || flags & METRIHOST_VALUE_MISSING ||
            (is_inner && is_too_near_the_end(stream, sample->time, flags)))
            continue;
        const struct stream_writer **last = &writer->last_writers[column->metric->index];
        restarts[count] = flags & METRIHOST_VALUE_RESTART || (*last && *last != out);
        any_restarts |= restarts[count];
        *last = out;
        columns[count] = (uint8_t)i;
        types[count] = value_otf2_types[column->metric->type];
        values[count++].unsigned_int =
            sample_values(sample)[i].u + (is_inner ? column->head_start : 0);
    }
    OTF2_MetricRef ref =
        count && !any_restarts ? find_ref(writer, out, columns, count) : OTF2_UNDEFINED_METRIC;
    if (ref != OTF2_UNDEFINED_METRIC)
        OTF2_EvtWriter_Metric(writer->otf2, NULL, sample->time, ref, count, types, values);
    for (size_t i = 0; ref == OTF2_UNDEFINED_METRIC && i < count; i++) {
        if (restarts[i])
            OTF2_AttributeList_AddUint8(writer->attributes, ARCHIVE_RESTART_ATTRIBUTE, 1);
        OTF2_EvtWriter_Metric(writer->otf2, writer->attributes, sample->time,
                              find_ref(writer, out, &columns[i], 1), 1, &types[i], &values[i]);
    }
}

static int write_record(void *context, void *stream_writer, const struct record_timed *record)
{
    struct location_writer *writer = context;
    struct stream_writer *out = stream_writer;
    if (out->stream->caller)
        archive_calls_write(&writer->calls, out->stream->caller, (const void *)record);
    else
        write_sample(writer, out, record);
    return 0;
}

static void start_stream(struct location_writer *writer, struct stream_writer *out,
                         const struct recorded_stream *stream)
{
    out->stream = stream;
    stream->lane->owner = out;
    uint8_t columns[STREAM_MAX_METRICS];
    for (size_t i = 0; i < stream->column_count; i++) {
        columns[i] = (uint8_t)i;
        out->single[i] = OTF2_UNDEFINED_METRIC;
        writer->last_writers[stream->columns[i].metric->index] = NULL;
    }
    if (stream->column_count)
        out->whole = define_ref(writer, stream, columns, stream->column_count);
}

/* Empty, but readers expect the file. */
static int write_local_definitions(const struct archive_writer *archive, OTF2_LocationRef id)
{
    if (otf2_write_link_definitions(archive->folder_fd, 0, id))
        return 0;
    OTF2_Archive_CloseDefWriter(archive->otf2,
                                OTF2_Archive_GetDefWriter(archive->otf2, otf2_write_file_id(id)));
    return otf2_write_name_file(archive->folder_fd, id, "def");
}

static int write_streams(struct location_writer *writer, const struct layout_location *location)
{
    struct archive_writer *archive = writer->archive;
    size_t count = location->streams.count;
    AUTO_FREE struct stream_writer *outs = xcalloc(count, sizeof *outs);
    AUTO_FREE struct lane **lanes = xcalloc(count, sizeof *lanes);
    /* Regions go last, so that a boundary follows the samples of its time, as Score-P has it. */
    size_t lane_count = 0;
    for (size_t i = 0; i < count; i++) {
        start_stream(writer, &outs[i], location->streams.items[i]);
        if (!outs[i].stream->caller)
            lanes[lane_count++] = outs[i].stream->lane;
    }
    array_for_each (stream, &location->streams)
        if ((*stream)->caller)
            lanes[lane_count++] = (*stream)->lane;
    writer->calls = (struct call_writer){
        .archive = archive, .otf2 = writer->otf2, .attributes = writer->attributes};
    int error = archive_calls_close(archive->recording, location);
    return error ? error
                 : spool_replay(&archive->recording->spool, lanes, count, write_record, writer);
}

static int write_location(struct location_writer *writer, struct layout_location *location)
{
    struct archive_writer *archive = writer->archive;
    writer->otf2 = OTF2_Archive_GetEvtWriter(archive->otf2, otf2_write_file_id(writer->id));
    int error = location->has_stacks
                    ? archive_stacks_write(archive, writer->otf2, writer->attributes,
                                           location->streams.items[0])
                    : write_streams(writer, location);
    if (error)
        return error;
    OTF2_EvtWriter_GetNumberOfEvents(writer->otf2, &location->event_count);
    OTF2_Archive_CloseEvtWriter(archive->otf2, writer->otf2);
    error = otf2_write_name_file(archive->folder_fd, writer->id, "evt");
    if (!error)
        error = write_local_definitions(archive, writer->id);
    return error ? error : conversion_advance(WORK_OF_A_FILE);
}

int archive_write_events(struct archive_writer *archive)
{
    struct location_writer writer = {
        .archive = archive,
        .attributes = must(OTF2_AttributeList_New()),
        .last_writers = xcalloc(archive->recording->metrics.count, sizeof *writer.last_writers),
    };
    conversion_enter(STAGE_EVENTS, archive->recording->spool.record_count +
                                       archive->layout.locations.count * WORK_OF_A_FILE);
    OTF2_Archive_OpenEvtFiles(archive->otf2);
    OTF2_Archive_OpenDefFiles(archive->otf2);
    int error = 0;
    for (; !error && writer.id < archive->layout.locations.count; writer.id++)
        error = write_location(&writer, &archive->layout.locations.items[writer.id]);
    if (!error) {
        OTF2_Archive_CloseDefFiles(archive->otf2);
        OTF2_Archive_CloseEvtFiles(archive->otf2);
    }
    OTF2_AttributeList_Delete(writer.attributes);
    free(writer.last_writers);
    return error;
}
