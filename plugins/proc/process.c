#include "plugin.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR,
    STAT_CHILD_MINOR,
    STAT_MAJOR,
    STAT_CHILD_MAJOR,
    STAT_USER,
    STAT_SYSTEM,
    STAT_CHILD_USER,
    STAT_CHILD_SYSTEM,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_FIELDS,
};

enum { PF_FORKNOEXEC = 0x40 };

/* Switches, since schedstat is the cheap way to know which threads have run. */
enum { NEEDS_SCHEDSTAT = ONLY(QUEUE_TIME) | SWITCH_COUNTS };

struct stat_line {
    char state;
    uint64_t field[STAT_FIELDS];
};

static bool parse_stat(const char *text, struct stat_line *line)
{
    /* The name before the state may hold anything, brackets too. */
    const char *name_end = strrchr(text, ')');
    if (!name_end || strlen(name_end) < 3)
        return false;
    line->state = name_end[2];
    int count = STAT_FIELDS - STAT_PARENT;
    return procfile_numbers(name_end + 3, line->field + STAT_PARENT, count) == count;
}

static void add_thread(pid_t tid, void *context)
{
    struct proc_process *process = context;
    size_t count = process->thread_count, low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (process->threads[middle].tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < count && process->threads[low].tid == tid)
        return;

    struct proc_thread *threads = reallocarray(process->threads, count + 1, sizeof *threads);
    if (!threads)
        return; /* the next listing tries again */
    memmove(threads + low + 1, threads + low, (count - low) * sizeof *threads);
    threads[low] = (struct proc_thread){.tid = tid};
    process->threads = threads;
    process->thread_count++;
}

static void release_thread(struct proc_thread *thread)
{
    procfile_close(&thread->status);
    procfile_close(&thread->schedstat);
    procfile_close(&thread->children);
    thread->tid = 0;
}

static void forget_released_threads(struct proc_process *process)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i].tid)
            process->threads[kept++] = process->threads[i];
    process->thread_count = kept;
}

/* A thread that has ended is released. */
static const char *read_thread_file(const struct proc_process *process, struct proc_thread *thread,
                                    struct procfile *file, const char *name)
{
    const char *text = procfile_read(file, "/proc/%d/task/%d/%s", process->pid, thread->tid, name);
    if (!text && (errno == ESRCH || errno == ENOENT))
        release_thread(thread);
    return text;
}

void process_init(struct proc_process *process, pid_t pid)
{
    *process = (struct proc_process){.pid = pid};
    if (clock_getcpuclockid(pid, &process->cpu_clock))
        process->cpu_clock = 0;
}

void process_release(struct proc_process *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        release_thread(&process->threads[i]);
    free(process->threads);
    procfile_close(&process->stat);
    procfile_close(&process->io);
    procfile_close(&process->tasks);
}

static void set_count(struct proc_process *process, enum usage_field quantity, uint64_t own,
                      uint64_t children)
{
    usage_raise(&process->own, quantity, own);
    usage_raise(&process->whole, quantity, own + children);
}

static void take_faults(struct proc_process *process, const uint64_t *field)
{
    set_count(process, MINOR_FAULTS, field[STAT_MINOR], field[STAT_CHILD_MINOR]);
    set_count(process, MAJOR_FAULTS, field[STAT_MAJOR], field[STAT_CHILD_MAJOR]);
    set_count(process, FAULTS, field[STAT_MINOR] + field[STAT_MAJOR],
              field[STAT_CHILD_MINOR] + field[STAT_CHILD_MAJOR]);
}

/* It needs no permission, and is not rounded to 10 ms. 0 if it cannot be read. */
static uint64_t read_cpu_clock(const struct proc_process *process)
{
    struct timespec time;
    if (!process->cpu_clock || clock_gettime(process->cpu_clock, &time))
        return 0;
    return (uint64_t)time.tv_sec * SECOND_NS + time.tv_nsec;
}

bool process_has_run(const struct proc_process *process)
{
    return !process->clock_ns || read_cpu_clock(process) != process->clock_ns;
}

static void take_times(struct proc_process *process, const uint64_t *field)
{
    uint64_t user = usage_ticks_to_ns(field[STAT_USER]);
    uint64_t system = usage_ticks_to_ns(field[STAT_SYSTEM]);
    uint64_t child_user = usage_ticks_to_ns(field[STAT_CHILD_USER]);
    uint64_t child_system = usage_ticks_to_ns(field[STAT_CHILD_SYSTEM]);
    set_count(process, USER_TIME, user, child_user);
    set_count(process, SYSTEM_TIME, system, child_system);
    uint64_t cpu = process->clock_ns ? process->clock_ns : user + system;
    set_count(process, CPU_TIME, cpu, child_user + child_system);
}

static void read_io(struct proc_process *process)
{
    const char *text = procfile_read(&process->io, "/proc/%d/io", process->pid);
    if (text)
        usage_parse_io(&process->whole, text);
    /* The file of a zombie belongs to root, but its parent is about to take over the counts. */
    else if (process->live_threads && (errno == EACCES || errno == EPERM))
        process->refused |= IO_COUNTS;
}

/* Between vfork and exec, the parent's memory would count twice. */
static bool borrows_memory(const struct proc_process *process)
{
    return process->before_exec &&
           syscall(SYS_kcmp, process->pid, process->parent, KCMP_VM, 0, 0) == 0;
}

static void add_switches(struct proc_process *process, enum usage_field quantity, uint64_t now,
                         uint64_t before)
{
    uint64_t step = now > before ? now - before : 0;
    set_count(process, quantity, process->own.of[quantity] + step, 0);
    set_count(process, SWITCHES, process->own.of[SWITCHES] + step, 0);
}

/* /proc has switches for live threads only, so their steps are added up here. */
static void take_switches(struct proc_process *process, struct proc_thread *thread,
                          const char *status, bool count_step)
{
    uint64_t voluntary, involuntary;
    if (!procfile_find(status, "voluntary_ctxt_switches:", &voluntary) ||
        !procfile_find(status, "nonvoluntary_ctxt_switches:", &involuntary))
        return;
    if (count_step) {
        add_switches(process, VOLUNTARY_SWITCHES, voluntary, thread->voluntary);
        add_switches(process, INVOLUNTARY_SWITCHES, involuntary, thread->involuntary);
    }
    thread->voluntary = voluntary;
    thread->involuntary = involuntary;
}

bool process_has_schedstat(void)
{
    static enum { UNASKED, NO, YES } answer;
    if (answer == UNASKED) {
        /* With the statistics turned off, older kernels give zeros. The third field counts turns.
         */
        const char *text = procfile_read(NULL, "/proc/thread-self/schedstat");
        uint64_t fields[3];
        answer = text && procfile_numbers(text, fields, 3) == 3 && fields[2] ? YES : NO;
    }
    return answer == YES;
}

/* Returns false if the thread has not run since the reading before, or has ended. */
static bool read_schedstat(struct proc_process *process, struct proc_thread *thread,
                           bool count_step)
{
    if (!process_has_schedstat())
        return true;
    const char *text = read_thread_file(process, thread, &thread->schedstat, "schedstat");
    uint64_t fields[2];
    if (!text || procfile_numbers(text, fields, 2) < 2)
        return thread->tid != 0;
    struct schedule_times before = thread->times, now = {fields[0], fields[1]};
    if (count_step) {
        process->times.ran_ns += MAX(now.ran_ns, before.ran_ns) - before.ran_ns;
        process->times.queued_ns += MAX(now.queued_ns, before.queued_ns) - before.queued_ns;
    }
    thread->times = now;
    return !now.ran_ns || now.ran_ns != before.ran_ns;
}

static bool take_memory(struct proc_process *process, pid_t tid, const char *status)
{
    if (!usage_parse_memory(&process->own, status))
        return false;
    uint64_t kib;
    uint64_t resident = process->own.of[RESIDENT];
    process->anonymous =
        procfile_find(status, "RssAnon:", &kib) ? MIN(kib * KIB, resident) : resident;
    process->memory_tid = tid;
    return true;
}

/* Any live thread tells the memory of all. The first thread may have exited before the others. */
static void read_threads(struct proc_process *process, quantity_set wanted)
{
    bool needs_memory = wanted & MEMORY_LEVELS && process->live_threads && !borrows_memory(process);
    /* A thread that calls exec ends the others, and brings its counts to the first one's id. */
    bool maybe_swapped = process->live_threads == 1 && process->thread_count > 1;

    for (size_t i = 0; i < process->thread_count && (needs_memory || wanted & NEEDS_SCHEDSTAT);
         i++) {
        struct proc_thread *thread = &process->threads[i];
        bool count_step = !maybe_swapped || thread->tid != process->pid;
        bool has_run = wanted & NEEDS_SCHEDSTAT && read_schedstat(process, thread, count_step);
        bool needs_switches = has_run && wanted & SWITCH_COUNTS;
        if (!thread->tid || (!needs_memory && !needs_switches))
            continue;
        const char *status = read_thread_file(process, thread, &thread->status, "status");
        if (!status)
            continue;
        if (needs_memory)
            needs_memory = !take_memory(process, thread->tid, status);
        if (needs_switches)
            take_switches(process, thread, status, count_step);
    }
    forget_released_threads(process);
}

static enum process_state read_stat(struct proc_process *process, struct stat_line *line)
{
    const char *text = procfile_read(&process->stat, "/proc/%d/stat", process->pid);
    if (!text) {
        /* With hidepid, a setuid child has no folder for us. */
        bool absent = errno == ESRCH || errno == ENOENT;
        bool hidden = errno == ENOENT && kill(process->pid, 0) && errno == EPERM;
        return absent && !hidden ? PROCESS_GONE : PROCESS_UNREADABLE;
    }
    if (!parse_stat(text, line))
        return PROCESS_UNREADABLE;
    /* In state X, or with no thread, its parent may already hold its counts. */
    if (line->state == 'X' || !line->field[STAT_THREADS])
        return PROCESS_GONE;
    bool replaced = process->start_time && process->start_time != line->field[STAT_START_TIME];
    return replaced ? PROCESS_GONE : PROCESS_READ;
}

enum process_state process_read(struct proc_process *process, quantity_set wanted, bool new_tasks)
{
    process->own.known &= ~ALL_LEVELS;
    uint64_t clock_ns = read_cpu_clock(process);
    struct stat_line line;
    enum process_state state = read_stat(process, &line);
    process->clock_ns = state == PROCESS_READ ? clock_ns : 0;
    if (state == PROCESS_UNREADABLE)
        process->refused = ALL_COUNTS;
    if (state != PROCESS_READ)
        return state;

    process->refused = 0;
    process->parent = (pid_t)line.field[STAT_PARENT];
    process->start_time = line.field[STAT_START_TIME];
    process->before_exec = line.field[STAT_FLAGS] & PF_FORKNOEXEC;
    process->live_threads = line.field[STAT_THREADS] - (line.state == 'Z');
    take_faults(process, line.field);
    take_times(process, line.field);
    if (wanted & IO_COUNTS)
        read_io(process);

    if (line.field[STAT_THREADS] == 1)
        add_thread(process->pid, process);
    else if (new_tasks)
        procfile_list(&process->tasks, add_thread, process, "/proc/%d/task", process->pid);
    read_threads(process, wanted);
    return PROCESS_READ;
}

void process_settle(struct proc_process *process, quantity_set wanted, const struct rusage *rusage)
{
    process->own.known &= ~ALL_LEVELS;
    process->live_threads = 0;

    /* The first thread's file lasts until the process is reaped. */
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i].tid == process->pid && wanted & NEEDS_SCHEDSTAT)
            read_schedstat(process, &process->threads[i], true);
    forget_released_threads(process);

    struct usage last = {0};
    usage_add_rusage(&last, rusage);
    /* No rusage has these, but the file can be read until the process is reaped. */
    if (wanted & IO_COUNTS & ~RUSAGE_COUNTS) {
        const char *io = procfile_read(&process->io, "/proc/%d/io", process->pid);
        if (io)
            usage_parse_io(&last, io);
    }
    for (enum usage_field quantity = 0; quantity < FIRST_LEVEL; quantity++)
        if (last.known & ONLY(quantity))
            usage_raise(&process->whole, quantity, last.of[quantity]);
    process->refused = ALL_COUNTS & ~last.known;
}

void process_list_children(struct proc_process *process, void (*visit)(pid_t child, void *context),
                           void *context)
{
    for (size_t i = 0; i < process->thread_count; i++) {
        struct proc_thread *thread = &process->threads[i];
        const char *text = read_thread_file(process, thread, &thread->children, "children");
        for (uint64_t child; text && procfile_numbers(text, &child, 1);) {
            visit((pid_t)child, context);
            text = strchr(text + 1, ' ');
        }
    }
    forget_released_threads(process);
}
