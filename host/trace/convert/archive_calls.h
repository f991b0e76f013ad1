/* Writes the regions of one location: balanced Enter and Leave, whatever the records lack. */
#pragma once

#include "trace/convert/archive.h"
#include "trace/convert/calls.h"

struct call_writer {
    struct archive *archive;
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

/* The `metrihost::call` property of a path that has calls; its id is `first_id` + `id`. */
json_object *archive_calls_describe(const struct layout_location *location,
                                    const struct recorded_caller *caller, uint32_t id,
                                    uint64_t first_id);

/* The regions and attributes that the events name. */
void archive_calls_define(struct archive *archive);
void archive_calls_free(struct archive *archive);
