/* What all our plugins share. They may run inside a user's program, so nothing here aborts. */
#pragma once

#include <glob.h>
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

/*
 * metrihost_properties_add, for a token that must give all of its metrics or none. Once memory has
 * run out, `*properties` is NULL and stays so.
 */
void offer_metric(SCOREP_Metric_Plugin_MetricProperties **properties,
                  const struct metrihost_metric *metric);

#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

uint64_t monotonic_now(void);
uint64_t timeval_ns(struct timeval time);

/* For a plugin that stamps readings with CLOCK_MONOTONIC. The host's clock has no stated unit. */
void host_clock_set(uint64_t (*read)(void));
/* Notes this moment on both clocks, and gives it on ours. */
uint64_t host_clock_begin(void);
/* The host's time, by the line through that moment and now. */
uint64_t host_clock_at(uint64_t monotonic_ns);

/* pthread_create, with all signals blocked in the new thread. Returns 0, or -1 and explains. */
int quiet_thread_create(pthread_t *thread, void *(*run)(void *argument), void *argument);
/* A condition variable whose deadlines are times of CLOCK_MONOTONIC. */
void condition_init(pthread_cond_t *condition);
void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t ns);

/* The paths that match a pattern, which may hold {A,B}; 2 comes before 10. Call globfree. */
glob_t find_paths(const char *pattern_format, ...) __attribute__((format(printf, 1, 2)));
size_t count_paths(const char *pattern);

/* By a pattern of fnmatch, with the extensions such as @(a|b). */
bool name_matches(const char *text, const char *pattern);
/* The same for the text of a small file. False if it cannot be read. */
bool file_matches(const char *folder, const char *file, const char *pattern);

/* The number in a PMU's EVENT.scale file, whatever the program's locale; 0 if it is none. */
double parse_scale(const char *text);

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
