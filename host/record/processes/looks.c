/* Reads /proc for what the kernel's records lack, a bounded number of threads at a time. */
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "record/processes/task_table.h"

/* A look takes some 30 us. A thread's first is cheap by comparison, as it comes only once. */
enum { LOOKS_A_ROUND = 16, FIRST_LOOKS_A_LOOK = 8 };

/* The memory of a younger program says nothing of its peak. */
#define LOADING_NS (5 * NS_PER_MS)

struct thread_search {
    struct task_table *table;
    struct live_process *process;
};

int64_t look_at_cpu_clock(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
        return -1;
    return time.tv_sec * (int64_t)NS_PER_S + time.tv_nsec;
}

static void find_thread(pid_t tid, void *context)
{
    const struct thread_search *search = context;
    struct task_stat stat;
    if (!table_thread(search->table, tid) && task_files_stat(search->process->pid, tid, &stat) &&
        !stat.is_exiting)
        table_add_thread(search->table, search->process, tid, stat.name,
                         MAX(stat.start, search->table->start));
}

static void find_threads(struct task_table *table, struct live_process *process)
{
    task_files_threads(process->pid, find_thread,
                       &(struct thread_search){.table = table, .process = process});
}

void look_for_process(struct task_table *table, pid_t pid)
{
    struct task_stat stat;
    if (table_process(table, pid) || table_thread(table, pid) ||
        !task_files_stat(pid, pid, &stat) || stat.is_exiting)
        return;
    uint64_t start = MAX(stat.start, table->start);
    struct live_process *process = table_add_process(table, pid, stat.parent, stat.name, start);
    table_add_thread(table, process, pid, stat.name, start);
    if (stat.threads > 1)
        find_threads(table, process);
}

/* With -p, the recorder itself may descend from the target. */
static void find_child(pid_t pid, void *table)
{
    if (pid != getpid())
        look_for_process(table, pid);
}

static int64_t clock_in_run(const struct live_process *process)
{
    return look_at_cpu_clock(process->pid) - process->cpu_before_ns;
}

static void look_at_process(struct task_table *table, const struct live_thread *thread,
                            const struct task_stat *stat)
{
    struct live_process *process = thread->process;
    if (thread->tid == process->pid && !thread->is_traced && strcmp(process->name, stat->name) != 0)
        process_set_program(process, stat->name, process->task.start);
    if (process->looked == table->round || stat->is_exiting)
        return;
    process->looked = table->round;
    if (thread->counted > process->program_start + LOADING_NS) {
        int64_t peak = task_files_peak(process->pid, thread->tid);
        process->task.peak_bytes = MAX(process->task.peak_bytes, peak);
    }
    if (table->start && (table->must_search || table->switches_since > process->task.start))
        process->clock_ns = MAX(process->clock_ns, clock_in_run(process));
    /* Before the start, a command is still a copy of the recorder. */
    if (!process->arguments && table->start)
        process->arguments = task_arguments(process->pid, table->keeps_whole_arguments);
    if (table->must_search && (size_t)stat->threads != process->living)
        find_threads(table, process);
}

static void add_known(int64_t *sum, int64_t more)
{
    *sum = MAX(*sum, 0) + more;
}

static void take_counts(const struct task_table *table, struct live_thread *thread,
                        const struct task_stat *stat)
{
    struct task_process *process = &thread->process->task;
    struct task_counts counts = thread->counts;
    thread->has_queue = task_files_schedstat(process->pid, thread->tid, &counts);
    if (!thread->has_queue)
        counts.cpu_ns = MAX(counts.cpu_ns, stat->user_ns + stat->system_ns);
    uint64_t now = clock_now();
    int64_t added = counts.cpu_ns - thread->counts.cpu_ns;
    if (!thread_is_followed(table, thread) && now > thread->counted + NS_PER_MS)
        thread->busy = MIN((double)MAX(added, 0) / (double)(now - thread->counted), 1);
    thread->counted = now;
    process->cpu_ns += added;
    bool has_run = added != 0 || thread->may_differ;
    if (has_run && task_files_io(process->pid, thread->tid, &counts)) {
        add_known(&process->read_bytes, counts.read_bytes - thread->counts.read_bytes);
        add_known(&process->written_bytes, counts.written_bytes - thread->counts.written_bytes);
    }
    thread->counts = counts;
    thread->user_ns = stat->user_ns;
    thread->system_ns = stat->system_ns;
}

/* The state that a look finds stands for the time since the look before. */
static void take_state(struct live_thread *thread, char state, uint64_t now)
{
    uint64_t passed = now - MIN(now, MAX(thread->looked, thread->start));
    if (state == 'D')
        thread->blocked_ns += passed;
    else if (state != 'R' && state != 'Z')
        thread->asleep_ns += passed;
    thread->looked = now;
    thread->may_differ = state == 'R' || state == 'D';
}

/* A rank may bind itself anew, to CPUs that have no rings. */
static void take_affinity(const struct task_table *table, struct live_thread *thread)
{
    sched_getaffinity(thread->tid, sizeof thread->allowed, &thread->allowed);
    cpu_set_t traced;
    CPU_AND(&traced, &thread->allowed, &table->traced_cpus);
    thread->is_traced &= CPU_EQUAL(&traced, &thread->allowed);
}

void look_at_thread(struct task_table *table, struct live_thread *thread)
{
    struct live_process *process = thread->process;
    struct task_stat stat;
    bool is_there = table->has_proc && task_files_stat(process->pid, thread->tid, &stat);
    if (!is_there || stat.is_exiting)
        thread->missed = clock_now();
    if (!is_there)
        return;
    int64_t cpu_before = thread->counts.cpu_ns;
    take_counts(table, thread, &stat);
    if (thread->counts.cpu_ns != cpu_before && table->start)
        thread_found_on(thread, stat.cpu);
    if (stat.state == 'D' && task_files_awaits_vfork(process->pid, thread->tid))
        stat.state = 'S';
    take_state(thread, stat.state, thread->counted);
    memcpy(thread->name, stat.name, sizeof thread->name);
    take_affinity(table, thread);
    look_at_process(table, thread, &stat);
    if (table->must_search)
        task_files_children(process->pid, thread->tid, find_child, table);
}

static void refile(struct task_table *table, struct live_thread *thread, uint64_t now)
{
    struct live_process *process = thread->process;
    if (filing_is_stale(&thread->filing, thread->start, now))
        file_thread(table, thread, now);
    if (filing_is_stale(&process->filing, process->task.start, now))
        file_process(table, process, now);
}

/* Returns what it cost, in first looks. */
static size_t take_turn(struct task_table *table, struct live_thread *thread, uint64_t now)
{
    TAILQ_REMOVE(&table->turns, thread, turn);
    TAILQ_INSERT_TAIL(&table->turns, thread, turn);
    /* It ends a round after it was missed, so that its PERF_RECORD_EXIT can come first. */
    if (thread->missed && table->must_search && table->has_proc) {
        table_end_thread(table, thread, thread->counted / 2 + thread->missed / 2);
        return 0;
    }
    size_t cost = 0;
    if (thread->may_differ || !thread_is_followed(table, thread)) {
        cost = thread->looked ? FIRST_LOOKS_A_LOOK : 1;
        look_at_thread(table, thread);
    } else {
        take_state(thread, 'S', now);
        thread->counted = now;
    }
    if (table->start)
        refile(table, thread, clock_now());
    return cost;
}

void look_around(struct task_table *table, bool at_all)
{
    uint64_t now = clock_now();
    size_t spent = 0;
    table->round++;
    for (struct live_thread *thread; (thread = TAILQ_FIRST(&table->turns));) {
        if (thread->round == table->round ||
            (!at_all && spent >= LOOKS_A_ROUND * FIRST_LOOKS_A_LOOK))
            break;
        thread->round = table->round;
        spent += take_turn(table, thread, now);
    }
}
