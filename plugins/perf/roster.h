/*
 * The target's threads, and what the host is told of each. A thread's totals come from the kernel
 * when it exits, or else from its timeline. For one thread at a time.
 */
#pragma once

#include <metrihost/extension.h>

#include "../counting/tasks.h"
#include "watch.h"

struct roster;

/* `totals` must outlive the result. NULL comes with an explanation. */
struct roster *roster_new(const struct metrihost_host *host, struct sites *totals);
/* Takes NULL too. */
void roster_free(struct roster *roster);
/* Opens a site among `totals`; with a task's first, its timeline. Returns as sites_open does. */
int roster_open_root(struct roster *roster, struct task task, int cpu);

/* Right after the first reading of `totals`. */
void roster_begin(struct roster *roster);
void roster_take(struct roster *roster, const struct notice *notice);
/* Ends the threads that exited a while ago, and whose counts have not come. */
void roster_give_up_on_counts(struct roster *roster, uint64_t now);
/* Returns false after a millisecond, so that notices do not wait for a crowd of threads. */
bool roster_open_timelines(struct roster *roster, uint64_t now);
void roster_tick(struct roster *roster);
/* Right after the last reading of `totals`, and the last notices. */
void roster_end(struct roster *roster, bool lost);
