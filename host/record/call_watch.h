/* Copies a thread's table of calls, which the thread goes on writing, into the journal. */
#pragma once

#include "common/channel.h"

struct call_watch;

/*
 * The table lies `offset` bytes into `memory`, which stays mapped until the watch has ended, as far
 * as CALL_FIRST_PATHS. The file behind it holds all of the table.
 */
struct call_watch *call_watch_new(void *memory, size_t offset);

/* Writes what has changed, if that is due. `watch` may be NULL, here and below. */
void call_watch_attend(struct call_watch *watch, struct channel *channel);

/* Writes the last totals, and frees the watch. */
void call_watch_end(struct call_watch *watch, struct channel *channel);
