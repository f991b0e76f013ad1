/* The sampled threads and processes, as they were at the time of the record in hand. */
#pragma once

#include "base/hash.h"
#include "record/processes/task_files.h"
#include "record/stacks/address_space.h"
#include "record/stacks/code_table.h"
#include "record/stacks/perf_records.h"

struct sampled_process {
    pid_t pid;
    size_t thread_count;
    char name[TASK_NAME_SIZE];
    uint64_t began;         /* the wall time of its fork or exec; 0 if that was before the run */
    uint64_t maps_read_at;  /* when /proc/PID/maps was last read, or 0 */
    bool may_lack_mappings; /* records were lost since */
    struct address_space space;
    struct code_module *jit; /* NULL until it is needed */
    UT_hash_handle hh;
};

struct sampled_thread {
    pid_t tid;
    struct sampled_process *process;
    char name[TASK_NAME_SIZE];
    bool is_in_journal; /* under this name */
    UT_hash_handle hh;
};

/* Set the first, and zero the rest. */
struct sampled_tasks {
    struct code_table *code;
    struct sampled_process *processes;
    struct sampled_thread *threads;
};

/* Follows PERF_RECORD_MMAP2, COMM, FORK, EXIT, LOST and UNSEEN, and passes over others. */
void sampled_follow(struct sampled_tasks *tasks, const struct perf_event_header *record,
                    uint64_t wall_time);
/* One that no record has told of is looked up in /proc. */
struct sampled_thread *sampled_thread(struct sampled_tasks *tasks, pid_t pid, pid_t tid);
/* Makes up for records that were lost, or written on a CPU without a ring. */
void sampled_reread_maps(struct sampled_tasks *tasks, struct sampled_process *process);
/* The module at `address`, and the offset in it; or NULL. */
struct code_module *sampled_module_at(struct sampled_tasks *tasks, struct sampled_process *process,
                                      uint64_t address, uint64_t *offset);
void sampled_free(struct sampled_tasks *tasks);
