/* Writes tasks to the journal: at their end, and now and then before, for `recover`. */
#include <sys/param.h>

#include "common/clock.h"
#include "record/cpus.h"
#include "record/processes/task_table.h"

#define BUSY_NS (10 * NS_PER_MS)
#define LONG_LIVED_NS (200 * NS_PER_MS)

bool filing_is_stale(const struct task_filing *filing, uint64_t start, uint64_t now)
{
    return !filing->time || now - filing->time > (now - start) / 8;
}

static uint32_t take_id(struct task_filing *filing, uint32_t *ids, uint64_t now)
{
    if (!filing->time)
        filing->id = (*ids)++;
    filing->time = now;
    return filing->id;
}

void file_process(struct task_table *table, struct live_process *process, uint64_t end)
{
    struct task_process task = process->task;
    task.cpu_ns = MAX(task.cpu_ns, process->clock_ns);
    task.name = process->name;
    task.arguments = process->arguments;
    task.end = MAX(end, task.start);
    task_process_record(table->channel, take_id(&process->filing, &table->process_ids, end), &task,
                        table->start);
}

static int node_of(struct task_table *table, int cpu)
{
    if (cpu < 0 || cpu >= CPU_SETSIZE)
        return -1;
    if (!table->nodes[cpu])
        table->nodes[cpu] = (int16_t)(task_files_node_of(cpu) + 2);
    return table->nodes[cpu] - 2;
}

static int64_t share_of(int64_t whole, double part, double other)
{
    return (int64_t)((double)whole * part / (part + other));
}

/* How long it was neither running nor queued is known. The looks only split that time. */
static int64_t estimate_blocked(const struct live_thread *thread, const struct task_times *times)
{
    int64_t span = (int64_t)(thread->counted - thread->start);
    int64_t waited = MAX(span - times->cpu - MAX(times->queue, 0), 0);
    if (thread->blocked_ns + thread->asleep_ns > 0)
        return share_of(waited, (double)thread->blocked_ns, (double)thread->asleep_ns);
    return waited < span / 20 ? 0 : -1;
}

static struct task_times times_of(const struct live_thread *thread)
{
    struct task_times times = {
        .cpu = MAX(thread->counts.cpu_ns - thread->counts_before.cpu_ns, 0),
        .user = -1,
        .system = -1,
        .queue = -1,
    };
    if (thread->has_queue)
        times.queue = MAX(thread->counts.queue_ns - thread->counts_before.queue_ns, 0);
    int64_t user = thread->user_ns - thread->user_before_ns;
    int64_t system = thread->system_ns - thread->system_before_ns;
    if (user + system > 0) {
        times.user = share_of(times.cpu, (double)user, (double)system);
        times.system = times.cpu - times.user;
    }
    times.blocked = estimate_blocked(thread, &times);
    return times;
}

void file_thread(struct task_table *table, struct live_thread *thread, uint64_t end)
{
    bool is_main = thread->process->is_command && thread->tid == thread->process->pid;
    end = MAX(end, thread->start);
    struct task_times times = times_of(thread);
    bool matters = times.cpu >= (int64_t)BUSY_NS || end - thread->start >= LONG_LIVED_NS;
    if (thread->counted == thread->start || !(matters || is_main || thread->filing.time))
        return;
    AUTO_FREE char *allowed = cpu_list_text(&thread->allowed, sizeof thread->allowed);
    AUTO_FREE char *used = cpu_list_text(&thread->used, sizeof thread->used);
    struct task_thread task = {
        .pid = thread->process->pid,
        .tid = thread->tid,
        .name = thread->name,
        .start = thread->start,
        .end = end,
        .seen = MIN(thread->counted, end),
        .times = times,
        .allowed_cpus = allowed,
        .used_cpus = used,
        .cpu = thread->usual_cpu,
        .node = node_of(table, thread->usual_cpu),
    };
    task_thread_record(table->channel, take_id(&thread->filing, &table->thread_ids, end), &task,
                       table->start);
}
