/* The vendors' names for events, through libpfm4, which is loaded on first use. */
#pragma once

#include "event.h"

/* Whether a name is worth the millisecond that loading the library takes. */
bool native_is_likely(const char *name);
enum lookup native_lookup(struct event *event, const char *name);
/* Calls `visit` for each event and unit mask of this machine's PMUs. */
void native_each(void (*visit)(const char *name, void *context), void *context);
