#include "model/task.h"

#include <sys/param.h>

#include "base/stored_json.h"
#include "common/channel.h"

static uint64_t since(uint64_t started, uint64_t time)
{
    return time - MIN(started, time);
}

void task_process_record(struct channel *channel, uint32_t id, const struct task_process *process,
                         uint64_t started)
{
    struct record_process record = {
        .header.type = RECORD_PROCESS,
        .id = id,
        .pid = process->pid,
        .parent = process->parent,
        .threads = (uint32_t)process->threads,
        .start = since(started, process->start),
        .end = since(started, process->end),
        .cpu_ns = process->cpu_ns,
        .guessed_ns = process->guessed_ns,
        .peak_bytes = process->peak_bytes,
        .read_bytes = process->read_bytes,
        .written_bytes = process->written_bytes,
    };
    if (process->outlived)
        record.header.flags |= PROCESS_OUTLIVED;
    if (process->arguments)
        record.header.flags |= PROCESS_HAS_ARGUMENTS;
    const char *texts[] = {process->name, or_empty(process->arguments), NULL};
    channel_record(channel, &record.header, sizeof record, texts);
}

struct task_process task_process_from_record(const struct record_process *record,
                                             const char *const *texts)
{
    return (struct task_process){
        .pid = record->pid,
        .parent = record->parent,
        .name = texts[0],
        .arguments = record->header.flags & PROCESS_HAS_ARGUMENTS ? texts[1] : NULL,
        .start = record->start,
        .end = record->end,
        .outlived = record->header.flags & PROCESS_OUTLIVED,
        .threads = record->threads,
        .cpu_ns = record->cpu_ns,
        .guessed_ns = record->guessed_ns,
        .peak_bytes = record->peak_bytes,
        .read_bytes = record->read_bytes,
        .written_bytes = record->written_bytes,
    };
}

void task_thread_record(struct channel *channel, uint32_t id, const struct task_thread *thread,
                        uint64_t started)
{
    struct record_thread record = {
        .header.type = RECORD_THREAD,
        .id = id,
        .pid = thread->pid,
        .tid = thread->tid,
        .cpu = (int16_t)thread->cpu,
        .node = (int16_t)thread->node,
        .start = since(started, thread->start),
        .end = since(started, thread->end),
        .seen = since(started, thread->seen),
        .cpu_ns = thread->times.cpu,
        .user_ns = thread->times.user,
        .system_ns = thread->times.system,
        .queue_ns = thread->times.queue,
        .blocked_ns = thread->times.blocked,
    };
    const char *texts[] = {thread->name, thread->allowed_cpus, thread->used_cpus, NULL};
    channel_record(channel, &record.header, sizeof record, texts);
}

struct task_thread task_thread_from_record(const struct record_thread *record,
                                           const char *const *texts)
{
    return (struct task_thread){
        .pid = record->pid,
        .tid = record->tid,
        .name = texts[0],
        .start = record->start,
        .end = record->end,
        .seen = record->seen,
        .times.cpu = record->cpu_ns,
        .times.user = record->user_ns,
        .times.system = record->system_ns,
        .times.queue = record->queue_ns,
        .times.blocked = record->blocked_ns,
        .allowed_cpus = *texts[1] ? texts[1] : NULL,
        .used_cpus = *texts[2] ? texts[2] : NULL,
        .cpu = record->cpu,
        .node = record->node,
    };
}

/* What is unknown is left out. */
static void write_amount(struct json_writer *json, const char *key, int64_t amount)
{
    if (amount >= 0)
        json_write_integer(json, key, amount);
}

static int64_t read_amount(struct json_object *object, const char *key)
{
    double number = stored_json_number(object, key);
    return number >= 0 && number < 0x1p62 ? (int64_t)number : -1;
}

static int32_t read_id(struct json_object *object, const char *key)
{
    int64_t id = read_amount(object, key);
    return id <= INT32_MAX ? (int32_t)id : -1;
}

/* One that must be there. */
static int64_t read_count(struct json_object *object, const char *key)
{
    int64_t amount = read_amount(object, key);
    return MAX(amount, 0);
}

void task_process_encode(struct json_writer *json, const struct task_process *process)
{
    json_begin_object(json, NULL);
    write_amount(json, "pid", process->pid);
    write_amount(json, "parent", process->parent);
    json_write_if_set(json, "name", process->name);
    json_write_if_set(json, "arguments", process->arguments);
    json_write_integer(json, "start_ns", process->start);
    json_write_integer(json, "end_ns", process->end);
    if (process->outlived)
        json_write_bool(json, "outlived", true);
    write_amount(json, "threads", process->threads);
    write_amount(json, "cpu_ns", process->cpu_ns);
    write_amount(json, "guessed_ns", process->guessed_ns);
    write_amount(json, "peak_bytes", process->peak_bytes);
    write_amount(json, "read_bytes", process->read_bytes);
    write_amount(json, "written_bytes", process->written_bytes);
    json_end_object(json);
}

struct task_process task_process_decode(struct json_object *object, uint64_t started)
{
    int64_t start = read_count(object, "start_ns"), end = read_count(object, "end_ns");
    return (struct task_process){
        .pid = read_id(object, "pid"),
        .parent = read_id(object, "parent"),
        .name = or_empty(stored_json_text(object, "name")),
        .arguments = stored_json_text(object, "arguments"),
        .start = started + (uint64_t)start,
        .end = started + (uint64_t)MAX(start, end),
        .outlived = stored_json_count(object, "outlived"),
        .threads = read_amount(object, "threads"),
        .cpu_ns = read_count(object, "cpu_ns"),
        .guessed_ns = read_count(object, "guessed_ns"),
        .peak_bytes = read_amount(object, "peak_bytes"),
        .read_bytes = read_amount(object, "read_bytes"),
        .written_bytes = read_amount(object, "written_bytes"),
    };
}

void task_thread_encode(struct json_writer *json, const struct task_thread *thread)
{
    json_begin_object(json, NULL);
    write_amount(json, "pid", thread->pid);
    write_amount(json, "tid", thread->tid);
    json_write_if_set(json, "name", thread->name);
    json_write_integer(json, "start_ns", thread->start);
    json_write_integer(json, "end_ns", thread->end);
    json_write_integer(json, "seen_ns", thread->seen);
    write_amount(json, "cpu_ns", thread->times.cpu);
    write_amount(json, "user_ns", thread->times.user);
    write_amount(json, "system_ns", thread->times.system);
    write_amount(json, "queue_ns", thread->times.queue);
    write_amount(json, "blocked_ns", thread->times.blocked);
    json_write_if_set(json, "allowed_cpus", thread->allowed_cpus);
    json_write_if_set(json, "used_cpus", thread->used_cpus);
    write_amount(json, "cpu", thread->cpu);
    write_amount(json, "node", thread->node);
    json_end_object(json);
}

struct task_thread task_thread_decode(struct json_object *object, uint64_t started)
{
    int64_t start = read_count(object, "start_ns"), end = read_count(object, "end_ns");
    int64_t seen = read_count(object, "seen_ns");
    return (struct task_thread){
        .pid = read_id(object, "pid"),
        .tid = read_id(object, "tid"),
        .name = or_empty(stored_json_text(object, "name")),
        .start = started + (uint64_t)start,
        .end = started + (uint64_t)MAX(start, end),
        .seen = started + (uint64_t)MAX(start, seen),
        .times.cpu = read_count(object, "cpu_ns"),
        .times.user = read_amount(object, "user_ns"),
        .times.system = read_amount(object, "system_ns"),
        .times.queue = read_amount(object, "queue_ns"),
        .times.blocked = read_amount(object, "blocked_ns"),
        .allowed_cpus = stored_json_text(object, "allowed_cpus"),
        .used_cpus = stored_json_text(object, "used_cpus"),
        .cpu = read_id(object, "cpu"),
        .node = read_id(object, "node"),
    };
}
