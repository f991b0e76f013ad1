/* Writes the regions of one location: balanced Enter and Leave, whatever the records lack. */
#pragma once

#include "trace/convert/archive.h"
#include "trace/convert/calls.h"

/* The OTF2 id is ARCHIVE_RESTART_ATTRIBUTE plus its place in the table, from 1. */
struct archive_attribute {
    struct attribute_key {
        OTF2_StringRef name;
        uint32_t type;
    } key;
    OTF2_AttributeRef ref;
    UT_hash_handle hh;
};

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
