/*
 * What the adapters of sdk/markers need beyond <metrihost/region.h>. It is not installed, and may
 * change in any release.
 *
 * Other tools end a call without its name, and let calls overlap. So a call has a tag, which its
 * adapter chooses; and one that outlasts its parent is continued below the parent's parent.
 * A continuation has time and costs, but counts as no call.
 */
#pragma once

#include <metrihost/region.h>
#include <stdbool.h>

#include "common/records.h"

/* An open call, as another thread can continue it. */
struct open_call {
    metrihost_handle name;
    enum call_kind kind;
};

#pragma GCC visibility push(default)

/* `tag` is not 0. `iteration` may be NULL. */
void metrihost_adapter_begin(uint64_t tag, const char *name, size_t length, enum call_kind kind,
                             const int64_t *iteration);
void metrihost_adapter_begin_handle(uint64_t tag, metrihost_handle name);

/* Ends the innermost call that has this tag. False if the thread has none. */
bool metrihost_adapter_end(uint64_t tag);
/* The same by name, with a warning if there is none. */
void metrihost_adapter_end_named(const char *name, size_t length);

/* How many of the thread's open calls have this tag. */
unsigned metrihost_adapter_count(uint64_t tag);

/* Gives the number of the thread's open calls, and the outermost `room` of them. */
size_t metrihost_adapter_open_calls(struct open_call *calls, size_t room);
/* Opens a continuation of a call, which is ended as a call is. */
void metrihost_adapter_continue(uint64_t tag, const struct open_call *call);

/* A line for the run's report. */
void metrihost_adapter_warn(const char *text);

#pragma GCC visibility pop
