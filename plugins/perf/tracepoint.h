/* The kernel's tracepoints, by the ids that tracefs gives them. */
#pragma once

#include "event.h"

/*
 * Calls `visit` for each that matches SYSTEM:NAME, which may hold wildcards, until it returns
 * other than 0. LOOKUP_UNKNOWN means that none matches.
 */
enum lookup tracepoint_each(const char *pattern, int (*visit)(const char *name, void *context),
                            void *context);
/* Fills in `event` for a name that tracepoint_each gave. */
enum lookup tracepoint_lookup(struct event *event, const char *name);
