/* Sets of CPUs, as sysfs writes them: 0-3,8. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

enum { MAX_CPUS = 8192 }; /* the most that Linux can be built for */

struct cpus {
    cpu_set_t bits[MAX_CPUS / CPU_SETSIZE];
    int end; /* past the highest */
};

/* False if the file is absent or is no such list. */
bool cpus_read(struct cpus *cpus, const char *folder, const char *file);
/* Returns 0, or -1 and explains. */
int cpus_online(struct cpus *cpus);
bool cpus_has(const struct cpus *cpus, int cpu);
size_t cpus_count(const struct cpus *cpus);
/* The lowest that is at least `from`, or -1. */
int cpus_next(const struct cpus *cpus, int from);
