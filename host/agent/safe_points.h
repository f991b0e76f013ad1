/*
 * When a plugin may be called. It may want any lock of the C library, so a tick that lands in there
 * is put off until the program next calls one of the functions that safe_points.c stands in for.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Notes where code that holds such locks lies. Call it once, after the plugins are loaded. */
void safe_points_survey(void);

/* For the ticker: reads now, or at the next safe point. */
void safe_points_tick(uintptr_t address);

/*
 * fork releases neither the time zone's lock nor that of the list of libraries, and the child's
 * plugins need both. So these two keep other threads out meanwhile. False if one would not leave.
 */
bool safe_points_before_fork(void);
void safe_points_after_fork(bool is_child);
