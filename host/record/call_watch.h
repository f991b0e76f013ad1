/* Copies a thread's table of calls, which the thread goes on writing, into the journal. */
#pragma once

#include "sampler/channel.h"

struct call_watch;

/* `table` stays mapped until the watch has ended. NULL if `size` is not that of a table. */
struct call_watch *call_watch_new(const void *table, size_t size);

/* Writes what has changed, if that is due. `watch` may be NULL, here and below. */
void call_watch_attend(struct call_watch *watch, struct channel *channel);

/* Writes the last totals, and frees the watch. */
void call_watch_end(struct call_watch *watch, struct channel *channel);
