/* Writes a recording as the OTF2 archive of docs/format.md: events first, then definitions. */
#pragma once

#include "base/json_writer.h"
#include "model/series.h"
#include "trace/convert/calls.h"
#include "trace/convert/layout.h"
#include "trace/libotf2.h"

enum { ARCHIVE_RESTART_ATTRIBUTE = 0 };

/* A metric class, or with no members an instance of one. Its OTF2 id is its index. */
struct archive_metric_ref {
    OTF2_MetricMemberRef *members;
    uint8_t member_count;
    bool on_threads;
    OTF2_MetricRef class_ref;
    OTF2_LocationRef recorder;
};

/* What writing the events finds out, and the definitions need. */
struct archive_writer {
    OTF2_Archive *otf2;
    int folder_fd;
    struct recording *recording;
    struct layout layout;
    ARRAY(struct archive_metric_ref) metric_refs;
    ARRAY(OTF2_MetricRef) class_refs;
    struct otf2_strings strings;
    struct archive_attribute *attributes; /* the program's, as a hash table */
    struct archive_generator *generators; /* of stack samples, likewise */
    unsigned repeats;        /* numbered properties so far, of the definition in hand */
    struct json_writer json; /* of the property in hand */
    char *json_text;
};

/* NULL is "". The first use opens the global definitions, which is the writer of `strings`. */
OTF2_StringRef archive_string(struct archive_writer *archive, const char *text);

/* Between these, write the members of an object. The text lasts until the next one begins. */
struct json_writer *archive_begin_json(struct archive_writer *archive);
const char *archive_end_json(struct archive_writer *archive);

void archive_define_location_property(struct archive_writer *archive, OTF2_LocationRef location,
                                      const char *key, OTF2_StringRef value);

/* tasks.c: the text of the next FACT_TASKS, or NULL after the last. `done` begins as 0. */
const char *archive_next_tasks(struct archive_writer *archive, size_t *done);
/* short_threads.c: the same for FACT_SHORT_THREADS. */
const char *archive_next_short_threads(struct archive_writer *archive, size_t *done);

struct series_note archive_series_note(const struct recorded_stream *stream,
                                       const struct recorded_column *column);

int archive_write_events(struct archive_writer *archive);
int archive_write_definitions(struct archive_writer *archive);

/* The OTF2 id is ARCHIVE_RESTART_ATTRIBUTE plus its place in the table, from 1. */
struct archive_attribute {
    struct attribute_key {
        OTF2_StringRef name;
        uint32_t type;
    } key;
    OTF2_AttributeRef ref;
    UT_hash_handle hh;
};

/* Finds or adds one. `type` is an enum attribute_type. */
OTF2_AttributeRef archive_attribute_ref(struct archive_writer *archive, const char *name,
                                        uint32_t type);

/* archive_calls.c writes the regions of one location: balanced, whatever the records lack. */
struct call_writer {
    struct archive_writer *archive;
    OTF2_EvtWriter *otf2;
    OTF2_AttributeList *attributes;
    struct recorded_caller *caller; /* whose calls are open */
    uint32_t top;                   /* the innermost of them, or 0 */
};

/* Before the lanes are replayed: gives each caller a last record, which ends its open calls. */
int archive_calls_close(struct recording *recording, const struct layout_location *location);

/* Also completes the caller's tree, which the definitions then hold. */
void archive_calls_write(struct call_writer *writer, struct recorded_caller *caller,
                         const struct record_boundary *record);

/* The `metrihost::call` properties of a location. */
void archive_calls_define_trees(struct archive_writer *archive, OTF2_LocationRef id);
/* The regions and attributes that the events name. */
void archive_calls_define(struct archive_writer *archive);

/* archive_stacks.c. The sampled functions are the regions after those of the program. */
int archive_stacks_write(struct archive_writer *archive, OTF2_EvtWriter *otf2,
                         OTF2_AttributeList *attributes, const struct recorded_stream *stream);
void archive_stacks_define(struct archive_writer *archive);
void archive_stacks_free(struct archive_writer *archive);
