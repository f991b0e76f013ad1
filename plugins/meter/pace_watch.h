/*
 * Ticks that are far apart cannot show that a counter advances more slowly than it should, as RAPL
 * does under a hypervisor. So a thread reads closely at the start, until it has seen a few steps.
 */
#ifndef METER_PACE_WATCH_H
#define METER_PACE_WATCH_H

#include <pthread.h>

/* Does nothing if the ticks are close enough. The thread holds `lock` while it reads. */
void pace_watch_start(pthread_mutex_t *lock);
/* Once the caller has `lock`, no reading follows. */
void pace_watch_stop(void);
/* After that, without `lock`. */
void pace_watch_join(void);

#endif
