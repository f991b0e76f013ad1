/*
 * Wakes a reader when a thread starts or ends. A wake-up costs the target an interrupt, so the
 * records that matter wake no one. The bell has rings of its own, so small that in a storm of
 * threads they fill up and fall silent, until the reader wants to sleep again.
 */
#ifndef PERF_BELL_H
#define PERF_BELL_H

#include <poll.h>
#include <stdint.h>

#include "cpus.h"
#include "ring.h"

struct bell {
    const struct cpus *cpus;
    size_t count; /* of the next two, which go by CPU */
    struct ring *rings;
    int *fds;
    struct pollfd *polled; /* the stop signal, then `fds` */
};

/* `cpus` must outlive the bell. Returns 0, or -1 and explains; close it either way. */
int bell_open(struct bell *bell, const struct cpus *cpus);
void bell_close(struct bell *bell);
/* Lets the records of an event on `cpu` ring it. Returns 0 or a negative errno. */
int bell_connect(const struct bell *bell, int fd, int cpu);

/* From now on it rings again. */
void bell_arm(struct bell *bell);
/* Sleeps, with `listen` only until it rings. False once bell_stop has been called. */
bool bell_wait(struct bell *bell, struct timespec timeout, bool listen);
/* Any thread may call this. */
void bell_stop(const struct bell *bell);

#endif
