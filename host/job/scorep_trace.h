/* Score-P's archive as something to copy and to add to. Its records are never decoded. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "model/clock_pairs.h"
#include "trace/libotf2.h"

struct scorep_process {
    OTF2_LocationGroupRef group;
    OTF2_SystemTreeNodeRef node;
    OTF2_LocationRef location; /* its first */
};

struct scorep_clock {
    uint64_t resolution; /* ticks a second */
    uint64_t start, end;
    uint64_t date; /* of `start`, or OTF2_UNDEFINED_TIMESTAMP */
};

/* For each kind of definition, the first id that is not in use. */
struct scorep_ids {
    uint64_t string, attribute, location, member, metric;
};

struct scorep_trace {
    char *anchor;
    uint64_t event_chunk_size, definition_chunk_size;
    struct scorep_clock clock;
    struct scorep_ids free_ids;
    OTF2_SystemTreeNodeRef root;
    ARRAY(struct scorep_process) processes;
    ARRAY(OTF2_LocationRef) locations;
    struct strings metric_names;
    /* Both by id: Score-P counts from 0. */
    struct strings texts;
    ARRAY(OTF2_StringRef) node_names;
};

/* `path` is an experiment's folder or its anchor file. `trace` must be freed even if this fails. */
int scorep_trace_open(struct scorep_trace *trace, const char *path);
void scorep_trace_free(struct scorep_trace *trace);

const char *scorep_trace_host(const struct scorep_trace *trace,
                              const struct scorep_process *process);
/* From a process's own timer to the trace's clock, by the offsets that Score-P measured. */
int scorep_trace_offsets(const struct scorep_trace *trace, const struct scorep_process *process,
                         struct clock_pairs *offsets);

/* Within otf2_write_foreign: copies all but the clock properties into the archive in `folder`. */
int scorep_trace_copy(const struct scorep_trace *trace, OTF2_Archive *archive, const char *folder);
