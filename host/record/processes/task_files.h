/* What /proc and /sys say of a task. Whatever returns bool gives false if that cannot be read. */
#pragma once

#include "record/processes/task_rings.h"

struct task_stat {
    char name[TASK_NAME_SIZE];
    char state;
    bool is_exiting; /* or a zombie */
    pid_t parent;
    int cpu;
    uint64_t start; /* on the run's clock, to a tick */
    int64_t threads;
    int64_t user_ns, system_ns;
    int64_t children_ns; /* of those that its process has waited for */
};

/* What only grows in a thread's life. */
struct task_counts {
    int64_t cpu_ns, queue_ns;
    int64_t read_bytes, written_bytes;
};

/* False if /proc is absent, or is that of another PID namespace. */
bool task_files_are_ours(void);
/* Add it to the kernel's CLOCK_MONOTONIC for that of our time namespace. */
int64_t task_files_clock_offset(void);

bool task_files_stat(pid_t pid, pid_t tid, struct task_stat *stat);
/* Each of these two sets its own pair of counts. */
bool task_files_schedstat(pid_t pid, pid_t tid, struct task_counts *counts);
bool task_files_io(pid_t pid, pid_t tid, struct task_counts *counts);
/* Such a thread is in state D too, until its child calls exec. */
bool task_files_awaits_vfork(pid_t pid, pid_t tid);
/* VmHWM of the thread's process, or -1. */
int64_t task_files_peak(pid_t pid, pid_t tid);

typedef void task_visitor(pid_t id, void *context);
void task_files_threads(pid_t pid, task_visitor *visit, void *context);
void task_files_children(pid_t pid, pid_t tid, task_visitor *visit, void *context);

/* -1 if it is unknown. */
int task_files_node_of(int cpu);

/*
 * arguments.c: a process's command line, quoted as for a shell; unless `whole`, only the arguments
 * that name existing files. NULL if it cannot be read. The caller frees it.
 */
char *task_arguments(pid_t pid, bool whole);
