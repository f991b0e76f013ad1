/* Writes a recording as the OTF2 archive of docs/format.md: events first, then definitions. */
#pragma once

#include "base/json_writer.h"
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
    unsigned repeats;        /* numbered properties so far, of the definition in hand */
    struct json_writer json; /* of the property in hand */
    char *json_text;
    size_t json_size;
};

/* NULL is "". The first use opens the global definitions, which is the writer of `strings`. */
OTF2_StringRef archive_string(struct archive_writer *archive, const char *text);

/* Between these, write the members of an object. The text lasts until the next one begins. */
struct json_writer *archive_begin_json(struct archive_writer *archive);
const char *archive_end_json(struct archive_writer *archive);

void archive_define_location_property(struct archive_writer *archive, OTF2_LocationRef location,
                                      const char *key, OTF2_StringRef value);

int archive_write_events(struct archive_writer *archive);
int archive_write_definitions(struct archive_writer *archive);
