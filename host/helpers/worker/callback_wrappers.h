/*
 * Wrappers for a plugin's callbacks. The driver forgives much, so they see each result before it
 * does. They also do what Score-P does and the driver does not: free all that the contract allows.
 */
#pragma once

#include "helpers/worker/inspect.h"

/* Puts them into the plugin's table. */
void wrappers_install(struct driver *driver, enum trial_pass pass);

/* The series of the counters that get_all_values is about to be asked for, in that order. */
void wrappers_expect_lists(struct inspected_series *series);
/* The time spent in get_all_values since then. */
uint64_t wrappers_listing_ns(void);

/* Whether the last get_event_info gave what no host could use. */
bool wrappers_saw_bad_properties(void);

/* Before finalize. */
void wrappers_inspect_kept_texts(void);
/* After finalize. */
void wrappers_free_properties(void);
