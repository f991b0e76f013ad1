#pragma once

#include <pthread.h>

/* pthread_create, with a stack that is too small for a transparent huge page. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
