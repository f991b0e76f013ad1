/*
 * Threads and their keys belong to the process, and one libc must manage them all: two would give
 * out the same keys, and each would take the signals of setuid and pthread_cancel for its own. So
 * the plugins' calls go to the program's libc.
 */
#pragma once

void plugin_threads_start(void);

/* Call it before the process gets a second thread. */
void plugin_threads_enable_locks(void);

/* So that their destructors do not run in the child of a fork. Signal-safe. */
void plugin_threads_delete_keys(void);
