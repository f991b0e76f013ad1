#include "record/selection.h"

#include <sys/param.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <metrihost/moments.h>

#include "base/process.h"
#include "model/facts.h"
#include "record/processes/task_table.h"
#include "record/session.h"

/* Switch records serve the tasks that end between two looks. Past this they are not worth it. */
enum { SWITCHES_A_ROUND = 2000, SWITCHES_A_FORK = 200 };
#define SWITCHES_REST_NS NS_PER_S

/* The ranks of a node share its locked memory, so each can have rings on only a few CPUs. */
enum { MOST_CPUS_OF_A_RANK = 16 };

struct process_source {
    struct source source;
    struct session *session;
    struct task_rings rings;
    struct task_table table;
    uint64_t last_round, last_attended, switches_ended;
    size_t switches, forks; /* since the last round */
};

static void ration_switches(struct process_source *self, uint64_t now)
{
    struct task_table *table = &self->table;
    if (table->switches_since == NEVER) {
        if (self->forks && now > self->switches_ended + SWITCHES_REST_NS) {
            task_rings_enable_switches(&self->rings, true);
            table->switches_since = clock_now();
        }
    } else if (self->switches > SWITCHES_A_ROUND + self->forks * SWITCHES_A_FORK) {
        task_rings_enable_switches(&self->rings, false);
        table->switches_since = NEVER;
        self->switches_ended = now;
    }
}

/* Returns how many tasks have exited. */
static size_t take_changes(struct process_source *self, uint64_t now)
{
    struct task_rings *rings = &self->rings;
    struct task_table *table = &self->table;
    task_rings_collect(rings, now);
    table->must_search |= rings->lost_tasks;
    if (rings->lost_switches && table->switches_since != NEVER)
        table->switches_since = clock_now();
    size_t exits = 0;
    array_for_each (change, &rings->changes) {
        self->forks += change->kind == CHANGE_FORK;
        exits += change->kind == CHANGE_EXIT;
        table_take(table, change);
    }
    self->switches += rings->switches;
    return exits;
}

/*
 * While tasks exit much faster than this timer, it wakes us less often than polling would. No CPU
 * starts enough tasks in its period to fill the smallest ring.
 */
static void choose_wakeup(struct process_source *self, size_t exits, uint64_t now)
{
    enum { LEAST_EXITS = 8 }; /* in a period; a wake-up in vain costs far less than a real one */
    const uint64_t period_ns = 2 * NS_PER_MS;
    bool by_timer = exits * period_ns > LEAST_EXITS * (now - self->last_attended);
    self->last_attended = now;
    self->session->exits_are_frequent = by_timer;
    self->source.due = by_timer ? metrihost_next_moment(now, period_ns) : 0;
}

static void find_orphan(pid_t pid, void *table)
{
    look_for_process(table, pid);
}

static void find_orphans(struct process_source *self, struct metrihost_reaped *reaped)
{
    const struct metrihost_target *target = &self->session->target;
    bool searches = self->table.must_search && self->table.has_proc;
    if (target->orphans)
        target->orphans(reaped, searches ? find_orphan : NULL, &self->table);
}

static void attend(struct source *source)
{
    struct process_source *self = (struct process_source *)source;
    uint64_t now = clock_now();
    choose_wakeup(self, take_changes(self, now), now);
    ration_switches(self, now);
    /* A ring that fills brings us here between two drains of the journal. */
    if (now - self->last_round < JOURNAL_DRAIN_PERIOD_NS * 9 / 10)
        return;
    self->last_round = now;
    self->switches = self->forks = 0;
    find_orphans(self, &(struct metrihost_reaped){0});
    look_around(&self->table, false);
}

/* What the tasks have done so far is not the run's. */
static void begin(struct source *source)
{
    struct process_source *self = (struct process_source *)source;
    struct task_table *table = &self->table;
    const struct metrihost_target *target = &self->session->target;
    if (target->kind == METRIHOST_TARGET_COMMAND) {
        struct live_process *command = table_add_process(table, target->pid, getpid(), "", 0);
        command->is_command = true;
        table_add_thread(table, command, target->pid, "", 0)->is_traced = self->rings.rings.count;
    }
    for (uint32_t i = 0; i < target->pid_count && table->has_proc; i++)
        look_for_process(table, target->pids[i]);
    look_around(table, true);
    for (struct live_thread *thread = table->threads; thread; thread = thread->hh.next) {
        thread->counts_before = thread->counts;
        thread->user_before_ns = thread->user_ns;
        thread->system_before_ns = thread->system_ns;
        thread->blocked_ns = thread->asleep_ns = thread->looked = 0;
        thread->may_differ = true;
    }
    for (struct live_process *process = table->processes; process; process = process->hh.next) {
        int64_t before = look_at_cpu_clock(process->pid);
        process->cpu_before_ns = MAX(before, 0);
        process->task.cpu_ns = 0;
        process->task.read_bytes = process->task.written_bytes = process->task.peak_bytes = -1;
    }
}

static void run(struct source *source, uint64_t start)
{
    struct task_table *table = &((struct process_source *)source)->table;
    table->start = start;
    for (struct live_thread *thread = table->threads; thread; thread = thread->hh.next)
        thread->start = thread->counted = thread->process->task.start = start;
}

/* Records a process that is still there. Returns what it adds to the command's rusage. */
static int64_t end_process(struct task_table *table, struct live_process *process,
                           const struct rusage *usage, uint64_t now)
{
    struct task_process *task = &process->task;
    int64_t cpu = look_at_cpu_clock(process->pid);
    if (cpu >= 0) {
        task->cpu_ns = cpu - process->cpu_before_ns;
        task->guessed_ns = 0;
    }
    struct task_stat stat = {.is_exiting = true};
    if (table->has_proc && !process->is_command)
        task_files_stat(process->pid, process->pid, &stat);
    task->outlived = usage && (!stat.is_exiting || stat.threads > 1);
    bool was_alone =
        HASH_COUNT(table->processes) == 1 && table->process_ids <= !!process->filing.time;
    if (usage && process->is_command && was_alone &&
        (int64_t)rusage_cpu_ns(usage) < cpu + (int64_t)NS_PER_MS / 10) {
        enum { BLOCK_SIZE = 512 };
        task->peak_bytes = usage->ru_maxrss * 1024;
        task->read_bytes = usage->ru_inblock * BLOCK_SIZE;
        task->written_bytes = usage->ru_oublock * BLOCK_SIZE;
    }
    file_process(table, process, process->living ? now : task->end);
    return process->is_command ? -process->cpu_before_ns : MAX(cpu, 0) + stat.children_ns;
}

static void stop(struct source *source, const struct rusage *usage)
{
    struct process_source *self = (struct process_source *)source;
    struct task_table *table = &self->table;
    uint64_t now = clock_now();

    take_changes(self, now);
    struct metrihost_reaped reaped = {0};
    find_orphans(self, &reaped);
    look_around(table, true);

    struct live_thread *thread, *next;
    HASH_ITER (hh, table->threads, thread, next) {
        if (thread->missed && table->has_proc)
            table_end_thread(table, thread, MIN(now, thread->counted / 2 + thread->missed / 2));
        else
            file_thread(table, thread, now);
    }
    int64_t total = usage ? (int64_t)(rusage_cpu_ns(usage) + rusage_cpu_ns(&reaped.usage)) : 0;
    for (struct live_process *process = table->processes; process; process = process->hh.next)
        total += end_process(table, process, usage, now);
    if (usage)
        channel_number_fact(table->channel, FACT_TASKS_CPU_NS, (uint64_t)MAX(total, 0));
    if (table->must_search)
        channel_number_fact(table->channel, FACT_TASKS_SEARCHED, 1);
}

static void free_source(struct source *source)
{
    struct process_source *self = (struct process_source *)source;
    task_rings_close(&self->rings);
    table_free(&self->table);
    free(self);
}

/* Returns whether they cover every CPU. */
static bool open_rings(struct process_source *self)
{
    const struct session *session = self->session;
    int count = get_nprocs_conf();
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int cpu = 0; cpu < count; cpu++)
        CPU_SET(cpu, &cpus);
    /* The command's CPUs, since a rank's recorder has left them. */
    pid_t command = session->target.pid;
    if (session->options->job_hooks && count > MOST_CPUS_OF_A_RANK &&
        (sched_getaffinity(command, sizeof cpus, &cpus) || CPU_COUNT(&cpus) > MOST_CPUS_OF_A_RANK))
        return false;
    self->table.traced_cpus = cpus;
    return task_rings_open(&self->rings, command, &cpus) && CPU_COUNT(&cpus) == count;
}

void processes_prepare(struct session *session)
{
    static const struct source_methods methods = {
        .begin = begin, .run = run, .attend = attend, .stop = stop, .free = free_source};
    bool is_command = session->target.kind == METRIHOST_TARGET_COMMAND;
    if (!is_command && session->target.kind != METRIHOST_TARGET_PROCESS)
        return;
    /* Switch records cost the target time, and who names events has asked for those alone. */
    const struct record_options *options = session->options;
    if (!selection_has_defaults(&options->selection) && !options->whole_arguments)
        return;
    struct process_source *self = xcalloc(1, sizeof *self);
    self->session = session;
    self->rings.fd = -1;
    struct task_table *table = &self->table;
    table->channel = &session->channel;
    table->keeps_whole_arguments = session->options->whole_arguments;
    table->has_proc = task_files_are_ours();
    table->must_search = !is_command || !open_rings(self);
    TAILQ_INIT(&table->turns);
    self->source =
        (struct source){.methods = &methods, .fd = self->rings.fd, .wakes_at_exits = true};
    journal_keep_early_drains(session->journal);
    session_add_source(session, &self->source);
}
