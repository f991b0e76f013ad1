/*
 * The target's threads, and what the host is told of each. A thread's totals come from the kernel
 * when it exits. Its timeline comes from counters of its own. For one thread at a time.
 */
#ifndef PERF_ROSTER_H
#define PERF_ROSTER_H

#include <metrihost/extension.h>

#include "tasks.h"
#include "watch.h"

/*
 * A thread that ends younger is spared counters of its own. What an older one did before it got
 * them shows only in its last value.
 */
enum { ROSTER_GRACE_NS = 250000 };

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
/* Whether any thread has yet to get its timeline. */
bool roster_has_young(const struct roster *roster);
/* Returns false after a millisecond, so that notices do not wait for a crowd of threads. */
bool roster_open_timelines(struct roster *roster, uint64_t now);
void roster_tick(struct roster *roster);
/* Right after the last reading of `totals`, and the last notices. */
void roster_end(struct roster *roster, bool lost);

#endif
