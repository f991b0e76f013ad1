/* What this process passes on to the threads and children that it starts. */
#pragma once

#include <pthread.h>

/* pthread_create, with a stack that is too small for a transparent huge page. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/*
 * Use these in place of `environ` and getenv for a child. If this program has file capabilities,
 * the dynamic loader removes LD_LIBRARY_PATH, TMPDIR and others from `environ`. Our children have
 * no privilege, and must still get them. Do not free or change the results.
 */
char **environment_given(void);
const char *environment_get(const char *name);
