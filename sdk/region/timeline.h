/*
 * Which calls get an Enter and a Leave. Each path has an allowance of calls that time refills, and
 * so have its thread and process. A call without allowance is only counted, unless it lasts long or
 * holds a traced call: then its Enter is written late, in order still, as nothing came between.
 */
#pragma once

#include "caller.h"
#include "common/clock.h"

#define TIMELINE_LONG_CALL_NS NS_PER_MS

/* Takes one from an allowance, which is kept as the time from which there is one to take. */
bool timeline_allows(uint64_t *next, uint64_t now);

/* For the innermost call, which has just begun at or after its path's `next_traced`. */
void timeline_offer(struct caller *caller);

/* Writes the Enters that the open calls lack. */
void timeline_enter(struct caller *caller);

/* Writes the innermost call's Leave, and its Enter if that is due. */
void timeline_leave(struct caller *caller, uint64_t now, uint16_t flags);
