#include "record/stacks/sampled.h"

#include <string.h>

#include "base/text.h"
#include "common/clock.h"
#include "record/stacks/proc_maps.h"

#define REREAD_MAPS_AFTER_NS NS_PER_S
#define DELETED " (deleted)"

static void copy_name(char name[TASK_NAME_SIZE], const char *text)
{
    snprintf(name, TASK_NAME_SIZE, "%s", text);
}

/* Runtimes that map their code twice use a memfd or /dev/zero. */
static bool is_anonymous(const char *path)
{
    return *path != '/' || text_starts_with(path, "//anon") || text_starts_with(path, "/memfd:") ||
           text_starts_with(path, "/dev/zero") || text_starts_with(path, "/anon_hugepage");
}

static void map(struct sampled_tasks *tasks, struct sampled_process *process,
                const struct mapped_code *code, uint64_t wall_time)
{
    struct code_mapping mapping = {.start = code->start, .end = code->end, .offset = code->offset};
    struct code_origin origin = {
        .kind = strcmp(code->path, "[vdso]") == 0 ? ORIGIN_VDSO : ORIGIN_FILE,
        .pid = process->pid,
        .start = code->start,
        .end = code->end,
        .inode = code->inode,
        .wall_time = wall_time,
    };
    size_t length = strlen(code->path);
    if (length > strlen(DELETED) && strcmp(code->path + length - strlen(DELETED), DELETED) == 0)
        length -= strlen(DELETED);
    AUTO_FREE char *path = xstrndup(code->path, length);
    if (origin.kind == ORIGIN_VDSO)
        mapping.offset = 0;
    if (origin.kind == ORIGIN_VDSO || !is_anonymous(path))
        mapping.module = code_module_of(tasks->code, &origin, path);
    address_space_map(&process->space, &mapping);
}

void sampled_reread_maps(struct sampled_tasks *tasks, struct sampled_process *process)
{
    uint64_t now = clock_now();
    if (process->maps_read_at && now - process->maps_read_at < REREAD_MAPS_AFTER_NS)
        return;
    process->maps_read_at = now;
    process->may_lack_mappings = false;
    struct mapped_codes codes = proc_maps_read(process->pid);
    array_for_each (code, &codes) {
        map(tasks, process, code, clock_read(CLOCK_REALTIME));
        free(code->path);
    }
    free(codes.items);
}

static void forget_code(struct sampled_tasks *tasks, struct sampled_process *process)
{
    if (process->jit)
        code_module_end_jit(tasks->code, process->jit);
    process->jit = NULL;
    array_free(&process->space);
}

static void remove_thread(struct sampled_tasks *tasks, pid_t tid)
{
    struct sampled_thread *thread;
    HASH_FIND(hh, tasks->threads, &tid, sizeof tid, thread);
    if (!thread)
        return;
    struct sampled_process *process = thread->process;
    HASH_DEL(tasks->threads, thread);
    free(thread);
    if (--process->thread_count)
        return;
    forget_code(tasks, process);
    HASH_DEL(tasks->processes, process);
    free(process);
}

static struct sampled_thread *add_thread(struct sampled_tasks *tasks, pid_t pid, pid_t tid)
{
    struct sampled_thread *thread;
    HASH_FIND(hh, tasks->threads, &tid, sizeof tid, thread);
    if (thread && thread->process->pid == pid)
        return thread;
    remove_thread(tasks, tid); /* an earlier one with this id, whose end we missed */
    HASH_FIND_OR_ADD(tasks->threads, tid, tid, thread);
    HASH_FIND_OR_ADD(tasks->processes, pid, pid, thread->process);
    thread->process->thread_count++;
    return thread;
}

static void read_name(pid_t pid, pid_t tid, char name[TASK_NAME_SIZE])
{
    struct task_stat stat;
    if (task_files_stat(pid, tid, &stat))
        copy_name(name, stat.name);
}

struct thread_listing {
    struct sampled_tasks *tasks;
    pid_t pid;
};

static void add_listed_thread(pid_t tid, void *context)
{
    const struct thread_listing *listing = context;
    struct sampled_thread *thread = add_thread(listing->tasks, listing->pid, tid);
    *thread->name = '\0';
    thread->is_in_journal = false;
}

/* With all its threads, so that it does not seem to end with the first of them. */
static void look_up_process(struct sampled_tasks *tasks, struct sampled_process *process)
{
    read_name(process->pid, process->pid, process->name);
    struct thread_listing listing = {.tasks = tasks, .pid = process->pid};
    task_files_threads(process->pid, add_listed_thread, &listing);
    process->maps_read_at = 0;
    sampled_reread_maps(tasks, process);
}

struct sampled_thread *sampled_thread(struct sampled_tasks *tasks, pid_t pid, pid_t tid)
{
    struct sampled_thread *thread = add_thread(tasks, pid, tid);
    struct sampled_process *process = thread->process;
    if (!process->began && !process->maps_read_at)
        look_up_process(tasks, process);
    if (process->may_lack_mappings)
        sampled_reread_maps(tasks, process);
    if (!*thread->name) {
        copy_name(thread->name, process->name);
        read_name(pid, tid, thread->name);
    }
    return thread;
}

static void follow_fork(struct sampled_tasks *tasks, const struct perf_task *record,
                        uint64_t wall_time)
{
    remove_thread(tasks, record->tid);
    const struct sampled_thread *parent =
        sampled_thread(tasks, record->parent_pid, record->parent_tid);
    struct sampled_thread *thread = add_thread(tasks, record->pid, record->tid);
    if (thread == parent)
        return;
    copy_name(thread->name, parent->name);
    struct sampled_process *process = thread->process;
    if (process == parent->process)
        return;
    copy_name(process->name, parent->name);
    process->began = wall_time;
    array_for_each (mapping, &parent->process->space)
        address_space_map(&process->space, mapping);
}

static void follow_comm(struct sampled_tasks *tasks, const struct perf_comm *record,
                        uint64_t wall_time)
{
    struct sampled_thread *thread = add_thread(tasks, record->pid, record->tid);
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        forget_code(tasks, thread->process);
        thread->process->began = wall_time;
    }
    copy_name(thread->name, record->name);
    if (record->tid == record->pid)
        copy_name(thread->process->name, record->name);
    thread->is_in_journal = false;
}

static void follow_mmap(struct sampled_tasks *tasks, const struct perf_mmap2 *record,
                        uint64_t wall_time)
{
    struct mapped_code code = {
        .start = record->start,
        .end = record->start + record->length,
        .offset = record->offset,
        .inode = record->inode,
        .path = (char *)record->path,
    };
    map(tasks, sampled_thread(tasks, record->pid, record->tid)->process, &code, wall_time);
}

static void follow_unseen(struct sampled_tasks *tasks, const struct perf_task *record)
{
    look_up_process(tasks, add_thread(tasks, record->pid, record->pid)->process);
}

static void follow_loss(struct sampled_tasks *tasks)
{
    for (struct sampled_process *process = tasks->processes; process; process = process->hh.next)
        process->may_lack_mappings = true;
}

void sampled_follow(struct sampled_tasks *tasks, const struct perf_event_header *record,
                    uint64_t wall_time)
{
    if (record->type == PERF_RECORD_MMAP2)
        follow_mmap(tasks, (const struct perf_mmap2 *)record, wall_time);
    else if (record->type == PERF_RECORD_COMM)
        follow_comm(tasks, (const struct perf_comm *)record, wall_time);
    else if (record->type == PERF_RECORD_FORK)
        follow_fork(tasks, (const struct perf_task *)record, wall_time);
    else if (record->type == PERF_RECORD_EXIT)
        remove_thread(tasks, ((const struct perf_task *)record)->tid);
    else if (record->type == PERF_RECORD_LOST)
        follow_loss(tasks);
    else if (record->type == PERF_RECORD_UNSEEN)
        follow_unseen(tasks, (const struct perf_task *)record);
}

struct code_module *sampled_module_at(struct sampled_tasks *tasks, struct sampled_process *process,
                                      uint64_t address, uint64_t *offset)
{
    const struct code_mapping *mapping = address_space_find(&process->space, address);
    *offset = 0;
    if (!mapping)
        return NULL;
    if (mapping->module) {
        *offset = address - mapping->start + mapping->offset;
        return mapping->module;
    }
    if (!process->jit) {
        struct code_origin origin = {
            .kind = ORIGIN_JIT, .pid = process->pid, .wall_time = process->began};
        process->jit = code_module_of(tasks->code, &origin, "[jit]");
    }
    *offset = address;
    return process->jit;
}

void sampled_free(struct sampled_tasks *tasks)
{
    while (tasks->threads)
        remove_thread(tasks, tasks->threads->tid);
}
