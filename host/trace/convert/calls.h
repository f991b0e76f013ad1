/* The regions of a recording: for each thread its call tree, whose boundaries are in a lane. */
#pragma once

#include "base/hash.h"
#include "trace/convert/recording.h"

#define CALLS_SOURCE "regions"

struct recorded_region {
    uint32_t index;
    UT_hash_handle hh;
    char kind; /* enum call_kind; with the name, the key */
    char name[];
};

struct recorded_path {
    const struct recorded_region *region; /* NULL for path 0, and until it is defined */
    uint32_t parent;
    uint32_t depth;
    /* Of the calls that began before `as_of`. Writing the timeline adds the later ones. */
    struct call_totals totals;
    uint64_t as_of;
    ARRAY(double) counters; /* empty unless they cover all calls */
    uint64_t entered;       /* the time of its last Enter so far */
    uint64_t traced;
    bool was_left_open;
    bool continues; /* see PATH_CONTINUES */
};

struct recorded_counter {
    const struct metric *metric; /* NULL for one of the agent's, which has only a name */
    const char *name;
};

struct recorded_caller {
    struct call_thread thread;
    struct recorded_stream *stream; /* NULL until the thread's own records have come */
    ARRAY(struct recorded_path) paths;
    uint32_t defined_count;
    ARRAY(struct recorded_counter) counters;
    struct call_state state;
    uint64_t cpu_ns;    /* its CPU time at `state.ended`; 0 if unknown */
    bool is_shell;      /* its calls cover the work of its children */
    uint64_t last_seen; /* when the recorder let it go; 0 if the recorder died first */
    UT_hash_handle hh;
};

struct shell_mark {
    struct record_shell_mark record;
    const struct recorded_region *region;
    const char *caller_name;
};

/* Each finds or adds. `name` need not be UTF-8. */
const struct recorded_region *calls_region(struct recording *recording, const char *name,
                                           enum call_kind kind);
struct recorded_caller *calls_caller(struct recording *recording, struct call_thread thread);
struct recorded_path *calls_path(struct recorded_caller *caller, uint32_t id);

/* Defines the next path and gives its id, or 0 if it cannot be one. */
uint32_t calls_define_path(struct recorded_caller *caller, uint32_t parent,
                           const struct recorded_region *region);

/* The recorder sees an exec late. What came before it must not overlap what came after. */
void calls_end_at_successors(struct recording *recording);

/* When the thread ended, or else the time after which it is not known to have run. */
uint64_t calls_end_of(const struct recording *recording, const struct recorded_caller *caller);

/* Steps through a boundary's tail. NULL after the last attribute, and at a malformed one. */
const struct call_attribute *calls_next_attribute(const struct record_boundary *boundary,
                                                  const struct call_attribute *previous);

void calls_free(struct recording *recording);
