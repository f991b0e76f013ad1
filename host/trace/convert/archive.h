/* Writes a recording as the OTF2 archive of docs/format.md: events first, then definitions. */
#pragma once

#include <otf2/otf2.h>

#include "base/json.h"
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
struct archive {
    OTF2_Archive *otf2;
    int folder_fd;
    struct recording *recording;
    struct layout layout;
    ARRAY(struct archive_metric_ref) metric_refs;
    ARRAY(OTF2_MetricRef) class_refs;
    struct otf2_strings strings;
    struct archive_attribute *attributes; /* the program's, as a hash table */
};

/* Opens the definitions, which the events leave shut unless they need a string. */
struct otf2_strings *archive_strings(struct archive *archive);

OTF2_Type archive_value_type(const struct recorded_metric *metric);
int archive_write_events(struct archive *archive);
int archive_write_definitions(struct archive *archive);

/* On failure, nothing of the archive is left. */
int archive_write(int folder_fd, struct recording *recording);
