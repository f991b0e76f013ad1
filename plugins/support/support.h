/* What all our plugins share. They may run inside a user's program, so nothing here aborts. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

#include <metrihost/extension.h>
#include <metrihost/helpers.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Adds a zeroed item to an array that began as NULL. Gives the item, or NULL and explains. */
#define APPEND(items, count) ((__typeof__(items))append(&(items), &(count), sizeof *(items)))
void *append(void *address_of_items, size_t *count, size_t item_size);

/* A copy that is never freed, as the contract wants of units and descriptions. */
const char *lasting_text(const char *text);

/* Explains, and returns -1. */
int out_of_memory(void);

/* Sets of CPUs, as sysfs writes them: 0-3,8. */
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
