/*
 * A thread of --per-thread that ended before its first tick. Its counters went from 0 at its start
 * to their totals at its end. That is too little for a location, which takes two files, so the fact
 * `short_threads` lists such threads.
 */
#pragma once

#include "model/metric.h"

struct json_object;
struct json_writer;

struct short_total {
    bool is_known;
    union value value; /* as stored: TYPE_UINT64, or a finite TYPE_DOUBLE */
};

struct short_thread {
    int32_t pid, tid;
    const char *name;           /* someone else's */
    uint32_t process;           /* its place among the run's processes, from 0 */
    uint64_t start, end;        /* since the run's start, so that a merge leaves them alone */
    struct short_total *totals; /* one for each metric of its list */
};

/* As an object in the open array. */
void short_thread_encode(struct json_writer *json, const struct short_thread *thread,
                         const struct metric *const *metrics, size_t count);
/* `thread->totals` must have room. False if it is malformed. The name lives as long as `object`. */
bool short_thread_decode(struct json_object *object, struct short_thread *thread,
                         const struct metric *const *metrics, size_t count);
