/* The machine's CPUs: which a task may use, and what each has spent its time on. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_CPUS = 8192 }; /* that Linux can be built for */

struct cpu_mask {
    cpu_set_t bits[MOST_CPUS / CPU_SETSIZE];
};

/* The affinity of a thread; 0 is the caller. Returns false if it is gone. */
bool cpu_mask_of(pid_t tid, struct cpu_mask *mask);
bool cpu_mask_has(const struct cpu_mask *mask, int cpu);
int cpu_mask_count(const struct cpu_mask *mask);
/* Such as "0-3,8", of a set that has `size` bytes. The caller frees it. */
char *cpu_list_text(const cpu_set_t *cpus, size_t size);

struct cpu_time {
    int cpu;
    uint64_t busy_ns, idle_ns, io_wait_ns, steal_ns;
};

/* Of the CPUs that are online, in order. */
struct cpu_times {
    struct cpu_time *items;
    size_t count;
};

/* From /proc/stat, in steps of 10 ms. Empty if that cannot be read. */
struct cpu_times cpu_times_read(void);
/* What was spent between two readings, on the CPUs that are in both. */
struct cpu_times cpu_times_between(const struct cpu_times *first, const struct cpu_times *last);
void cpu_times_free(struct cpu_times *times);

/* Of a count of the kernel's, some of which can fall, as iowait does. */
uint64_t count_growth(uint64_t first, uint64_t last);
