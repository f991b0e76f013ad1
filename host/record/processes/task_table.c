#include "record/processes/task_table.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

/* A process that has the same id, and began this much later, is another. */
#define SAME_START_NS (50 * NS_PER_MS)

struct live_process *table_process(const struct task_table *table, pid_t pid)
{
    struct live_process *process;
    HASH_FIND_INT(table->processes, &pid, process);
    return process;
}

struct live_thread *table_thread(const struct task_table *table, pid_t tid)
{
    struct live_thread *thread;
    HASH_FIND_INT(table->threads, &tid, thread);
    return thread;
}

static void set_name(char to[TASK_NAME_SIZE], const char *name)
{
    snprintf(to, TASK_NAME_SIZE, "%s", name);
}

void process_set_program(struct live_process *process, const char *name, uint64_t time)
{
    process->program_start = time;
    set_name(process->name, name);
    free(process->arguments);
    process->arguments = NULL;
    process->task.peak_bytes = -1;
}

struct live_process *table_add_process(struct task_table *table, pid_t pid, pid_t parent,
                                       const char *name, uint64_t start)
{
    struct live_process *process = xcalloc(1, sizeof *process);
    process->pid = pid;
    process->task = (struct task_process){
        .pid = pid,
        .parent = parent,
        .start = start,
        .read_bytes = -1,
        .written_bytes = -1,
    };
    process_set_program(process, name, start);
    HASH_ADD_INT(table->processes, pid, process);
    return process;
}

struct live_thread *table_add_thread(struct task_table *table, struct live_process *process,
                                     pid_t tid, const char *name, uint64_t start)
{
    struct live_thread *thread = xcalloc(1, sizeof *thread);
    thread->tid = tid;
    thread->process = process;
    thread->start = thread->counted = start;
    thread->usual_cpu = -1;
    thread->busy = 0.5;
    thread->may_differ = true;
    set_name(thread->name, name);
    process->living++;
    process->task.threads++;
    HASH_ADD_INT(table->threads, tid, thread);
    TAILQ_INSERT_HEAD(&table->turns, thread, turn);
    return thread;
}

static void free_process(struct live_process *process)
{
    free(process->arguments);
    free(process);
}

bool thread_is_followed(const struct task_table *table, const struct live_thread *thread)
{
    return thread->is_traced && thread->counted >= table->switches_since;
}

/* As if it had gone on as the last look found it. */
static int64_t guess_uncounted(const struct live_thread *thread, uint64_t end)
{
    return (int64_t)(thread->busy * (double)(end - MIN(end, thread->counted)));
}

/*
 * perf_event leaves a task early in do_exit, before its memory is freed. That takes about 0.15 ms
 * after 1 ms of work, and 1.5 ms after 100 ms. The guess only weighs what the run's total shows.
 */
static int64_t guess_exit(int64_t cpu_ns)
{
    return (int64_t)sqrt((double)MAX(cpu_ns, 1) * 20 * NS_PER_US);
}

void table_end_thread(struct task_table *table, struct live_thread *thread, uint64_t end)
{
    struct live_process *process = thread->process;
    process->task.guessed_ns += guess_uncounted(thread, end);
    process->task.end = MAX(process->task.end, end);
    file_thread(table, thread, end);
    HASH_DELETE(hh, table->threads, thread);
    TAILQ_REMOVE(&table->turns, thread, turn);
    free(thread);
    if (--process->living || process->is_command)
        return;
    process->task.guessed_ns += guess_exit(process->task.cpu_ns);
    file_process(table, process, process->task.end);
    HASH_DELETE(hh, table->processes, process);
    free_process(process);
}

void thread_found_on(struct live_thread *thread, int cpu)
{
    CPU_SET(cpu, &thread->used);
    if (thread->votes == 0)
        thread->usual_cpu = cpu;
    thread->votes += thread->usual_cpu == cpu ? 1 : -1;
}

/* A look may already have counted past the change. */
static void count_up_to(const struct task_table *table, struct live_thread *thread,
                        const struct task_change *change)
{
    thread->may_differ = true;
    if (thread_is_followed(table, thread) && change->time > thread->counted) {
        int64_t passed = (int64_t)(change->time - thread->counted);
        thread->counted = change->time;
        if (change->kind != CHANGE_SWITCH_IN) {
            thread->counts.cpu_ns += passed;
            thread->process->task.cpu_ns += passed;
            thread_found_on(thread, change->cpu);
        } else if (thread->is_queued) {
            thread->counts.queue_ns += passed;
        }
    }
    thread->is_queued = change->kind == CHANGE_PREEMPTED;
}

static void take_fork(struct task_table *table, const struct task_change *change)
{
    struct live_thread *thread = table_thread(table, change->tid);
    if (thread && thread->start + SAME_START_NS > change->time) {
        thread->is_traced = true; /* a search was quicker */
        return;
    }
    if (thread)
        table_end_thread(table, thread, thread->counted);
    const struct live_thread *creator = table_thread(table, change->parent_tid);
    const char *name = creator ? creator->name : "";
    struct live_process *process = table_process(table, change->pid);
    if (!process) {
        const struct live_process *parent = table_process(table, change->parent_pid);
        process = table_add_process(table, change->pid, change->parent_pid,
                                    parent ? parent->name : name, change->time);
    }
    thread = table_add_thread(table, process, change->tid, name, change->time);
    thread->is_traced = thread->is_queued = thread->has_queue = true;
}

/* A thread that calls exec outlives the main one, and takes over its id. */
static struct live_thread *find_exec_caller(struct task_table *table, pid_t pid)
{
    struct live_thread *thread = table->threads;
    while (thread && thread->process->pid != pid)
        thread = thread->hh.next;
    if (!thread)
        return NULL;
    HASH_DELETE(hh, table->threads, thread);
    thread->tid = pid;
    HASH_ADD_INT(table->threads, tid, thread);
    return thread;
}

/* The exec of a set-user-ID program ends its events as an exit does, PERF_RECORD_EXIT and all. */
static bool has_only_escaped(const struct task_table *table, const struct live_thread *thread)
{
    struct task_stat stat;
    return table->has_proc && thread->tid == thread->process->pid && thread->process->living == 1 &&
           task_files_stat(thread->tid, thread->tid, &stat) && !stat.is_exiting &&
           stat.start < thread->start + SAME_START_NS;
}

void table_take(struct task_table *table, const struct task_change *change)
{
    if (change->kind == CHANGE_FORK) {
        take_fork(table, change);
        return;
    }
    struct live_thread *thread = table_thread(table, change->tid);
    if (!thread && change->kind == CHANGE_EXEC)
        thread = find_exec_caller(table, change->pid);
    if (!thread)
        return;
    if (change->kind == CHANGE_EXEC)
        process_set_program(thread->process, change->name, change->time);
    if (change->kind == CHANGE_EXEC || change->kind == CHANGE_NAME) {
        set_name(thread->name, change->name);
        return;
    }
    count_up_to(table, thread, change);
    if (change->kind != CHANGE_EXIT)
        return;
    if (has_only_escaped(table, thread)) {
        thread->is_traced = false;
        table->must_search = true;
        return;
    }
    /* We keep the command as a zombie, so it can have a last look. */
    if (thread->process->is_command && thread->tid == thread->process->pid)
        look_at_thread(table, thread);
    table_end_thread(table, thread, change->time);
}

void table_free(struct task_table *table)
{
    HASH_FREE(table->threads, free);
    HASH_FREE(table->processes, free_process);
}
