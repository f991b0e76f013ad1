/* --per-thread: a thread of our own that takes the kernel's notices, and ticks the timelines. */
#pragma once

#include <metrihost/extension.h>

#include "../counting/tasks.h"
#include "cpus.h"
#include "site.h"

struct threads;

/* `totals` has no site yet, and must outlive the result. NULL comes with an explanation. */
struct threads *threads_new(const struct metrihost_host *host, uint64_t interval_ns,
                            struct sites *totals, const struct cpus *cpus);
/* Call this CPU by CPU, for each task. Returns as sites_open does. */
int threads_open_root(struct threads *threads, struct task task, int cpu);
/* Call each right after the first, or the last, reading of `totals`. */
void threads_start(struct threads *threads);
void threads_finish(struct threads *threads);
/* Takes NULL too. */
void threads_free(struct threads *threads);
