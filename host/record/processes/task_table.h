/* The target's living processes and threads. docs/processes.md tells how they are followed. */
#pragma once

#include <sys/queue.h>

#include "base/hash.h"
#include "common/channel.h"
#include "model/task.h"
#include "record/processes/task_files.h"

#define NEVER UINT64_MAX

/* A later record with the same id replaces the earlier. */
struct task_filing {
    uint32_t id;
    uint64_t time; /* of the last record; 0 if it has none */
};

struct live_process {
    pid_t pid;
    struct task_process task; /* but for its texts; the counts are its threads' sums */
    char name[TASK_NAME_SIZE];
    char *arguments;
    uint64_t program_start;
    size_t living;         /* threads */
    bool is_command;       /* it stays in the table to the end */
    int64_t cpu_before_ns; /* the run */
    int64_t clock_ns; /* since then, by its CPU clock, which includes threads that were not seen */
    uint64_t looked;  /* the last round that looked at it */
    struct task_filing filing;
    UT_hash_handle hh;
};

struct live_thread {
    pid_t tid;
    struct live_process *process;
    char name[TASK_NAME_SIZE];
    uint64_t start;
    bool is_traced; /* the kernel writes records of it */

    /* From its birth up to `counted`: what /proc last said, and then the switch records. */
    struct task_counts counts, counts_before;
    uint64_t counted;
    bool is_queued, has_queue;
    double busy; /* its share of a CPU between the last two looks, unless it is followed */
    int64_t user_ns,
        system_ns; /* in the run, by the kernel's ticks; they only split the CPU time */
    int64_t user_before_ns, system_before_ns;

    uint64_t round;                 /* of its last turn */
    uint64_t looked;                /* 0 if never */
    uint64_t missed;                /* when a look found it gone, or 0 */
    bool may_differ;                /* from what the last look found */
    uint64_t blocked_ns, asleep_ns; /* between looks that ended in state D, and in S or T */
    cpu_set_t allowed, used;
    int usual_cpu, votes; /* Boyer and Moore's majority vote */

    struct task_filing filing;
    TAILQ_ENTRY(live_thread) turn;
    UT_hash_handle hh;
};

struct task_table {
    struct channel *channel;
    uint64_t start;
    bool keeps_whole_arguments;
    bool has_proc;
    bool must_search;        /* the kernel's records may not tell of every task */
    cpu_set_t traced_cpus;   /* those with rings */
    uint64_t switches_since; /* from when none is missing, or NEVER */
    uint64_t round;          /* of looks */

    struct live_process *processes;
    struct live_thread *threads;
    TAILQ_HEAD(, live_thread) turns; /* the next to be looked at comes first */
    uint32_t process_ids, thread_ids;
    int16_t nodes[CPU_SETSIZE]; /* by CPU: 0 until asked, then the node plus 2 */
};

/* task_table.c. Both give NULL if there is none. */
struct live_process *table_process(const struct task_table *table, pid_t pid);
struct live_thread *table_thread(const struct task_table *table, pid_t tid);
struct live_process *table_add_process(struct task_table *table, pid_t pid, pid_t parent,
                                       const char *name, uint64_t start);
struct live_thread *table_add_thread(struct task_table *table, struct live_process *process,
                                     pid_t tid, const char *name, uint64_t start);
/* Records and frees it, and its process with the last thread. */
void table_end_thread(struct task_table *table, struct live_thread *thread, uint64_t end);
void table_take(struct task_table *table, const struct task_change *change);
void table_free(struct task_table *table);
/* The process has begun another program. */
void process_set_program(struct live_process *process, const char *name, uint64_t time);
void thread_found_on(struct live_thread *thread, int cpu);
/* Whether the switch records tell all that it did since `counted`. */
bool thread_is_followed(const struct task_table *table, const struct live_thread *thread);

/* looks.c: what /proc adds. */
/* Adds a process and its threads, unless it is known or is exiting. */
void look_for_process(struct task_table *table, pid_t pid);
void look_at_thread(struct task_table *table, struct live_thread *thread);
/* Looks at as many threads as a round may cost, or at all. */
void look_around(struct task_table *table, bool at_all);
/* With its threads that have ended. -1 once it has been waited for. */
int64_t look_at_cpu_clock(pid_t pid);

/* filing.c: the journal's records. */
void file_process(struct task_table *table, struct live_process *process, uint64_t end);
/* Passes over one that is neither busy nor long-lived. */
void file_thread(struct task_table *table, struct live_thread *thread, uint64_t end);
/* Whether its record is so old that a killed recorder should leave a newer one. */
bool filing_is_stale(const struct task_filing *filing, uint64_t start, uint64_t now);
