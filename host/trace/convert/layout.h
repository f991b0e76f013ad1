/* Sorts a recording's streams into OTF2's locations and location groups. */
#pragma once

#include "model/short_thread.h"
#include "trace/convert/recording.h"

/* Group 0 is the run; a process's group is its index plus one. */
enum { LAYOUT_RUN_GROUP = 0 };

struct layout_process {
    pid_t pid;
    const char *name; /* may be NULL */
};

/* A thread with all its streams, or a single stream of a wider scope. Its id is its index. */
struct layout_location {
    ARRAY(struct recorded_stream *) streams;
    enum scope scope;
    uint32_t process_group; /* for SCOPE_THREAD and SCOPE_PROCESS */
    const char *name;       /* may be NULL */
    bool has_stacks;        /* of any threads, in its one stream */
    uint64_t event_count;
};

/* A thread that gets no location. */
struct layout_short_thread {
    const struct recorded_stream *stream;
    struct short_thread thread;
};

struct layout {
    ARRAY(struct layout_process) processes;
    ARRAY(struct layout_location) locations;
    ARRAY(struct layout_short_thread) short_threads;
};

/* The layout borrows from `recording`. */
struct layout layout_plan(const struct recording *recording);
/* short_threads.c: moves them from `locations` to `short_threads`. */
int layout_take_short_threads(struct layout *layout, struct recording *recording);
void layout_free(struct layout *layout);
