/*
 * Two sums are each a lower bound of a count, and the larger is given:
 *
 *   wholes  every live process with the children that it has waited for. It has processes too
 *           short to be seen, but dips while a child's counts are on their way to its parent.
 *   owns    every process ever seen, alone, as last read. It has those that nobody waited for.
 *
 * The host adopts a command's orphans, and stands for their parent in `wholes`.
 *
 * Parents are read before their children, so one that is reaped in between is left out of `wholes`
 * for that reading, and is never in it twice.
 */
#include "plugin.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    PID_LIMIT = 1 << 22, /* the kernel's PID_MAX_LIMIT */
    /* What our fork may touch between the first reading and its exec. */
    FORK_GROWTH = 256 * KIB,
    /* A bound this low is as good as the figure: the smallest programs have over 1 MiB. */
    NEGLIGIBLE_PEAK = 3 * KIB * KIB,
    SHORTEST_TIMELINE = 10, /* readings */
};

/* Reclaim changes the memory of a process that does not run. */
#define LONGEST_UNREAD_NS (10 * SECOND_NS)

struct sums {
    struct usage wholes, owns;
    struct schedule_times times;
};

struct tree {
    const struct metrihost_target *target;
    quantity_set wanted;
    pid_t recorder;
    struct tree_members members;
    uint8_t *member_bits;     /* by pid */
    struct tree_member *root; /* the command, or NULL */

    bool root_ended;
    uint64_t readings;
    uint64_t now;     /* of this reading */
    bool is_thorough; /* this reading passes over no process */
    uint64_t fork_peak, rusage_peak;
    struct usage reaped; /* orphans that the host has waited for */
    struct sums departed, first, latest;
    struct usage total;
    struct footprint footprint;
    struct tree_doubts doubts;
    int clock; /* or -1 */

    bool probed, has_children_files, has_newest_pid;
    struct procfile loadavg;
    pid_t newest_pid[3]; /* at this reading and the two before; 0 if unknown */
};

static bool is_member(const struct tree *tree, pid_t pid)
{
    return pid > 0 && pid < PID_LIMIT && tree->member_bits[pid / CHAR_BIT] & 1 << pid % CHAR_BIT;
}

static void admit(pid_t pid, void *context)
{
    struct tree *tree = context;
    /* With -p, the recorder itself can be a descendant. */
    if (pid >= PID_LIMIT || is_member(tree, pid) || pid == tree->recorder)
        return;
    struct tree_member *member = calloc(1, sizeof *member);
    if (!member) {
        tree->doubts.gaps[GAP_UNREADABLE] = tree->wanted;
        return;
    }
    process_init(&member->process, pid);
    TAILQ_INSERT_TAIL(&tree->members, member, link);
    tree->member_bits[pid / CHAR_BIT] |= 1 << pid % CHAR_BIT;
}

static void dismiss(struct tree *tree, struct tree_member *member)
{
    pid_t pid = member->process.pid;
    tree->member_bits[pid / CHAR_BIT] &= ~(1 << pid % CHAR_BIT);
    TAILQ_REMOVE(&tree->members, member, link);
    process_release(&member->process);
    free(member);
}

struct tree *tree_new(const struct metrihost_target *target, quantity_set wanted)
{
    struct tree *tree = calloc(1, sizeof *tree);
    if (!tree)
        return NULL;
    TAILQ_INIT(&tree->members);
    tree->wanted = wanted;
    tree->target = target;
    tree->recorder = getpid();
    tree->clock = -1;
    /* Mapped, so that only the pages with members in them are ever touched. */
    void *bits = mmap(NULL, PID_LIMIT / CHAR_BIT, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    tree->member_bits = bits == MAP_FAILED ? NULL : bits;
    for (uint32_t i = 0; tree->member_bits && i < target->pid_count; i++)
        if (!tasks_is_below_target(target->pids[i], target))
            admit(target->pids[i], tree);
    if (TAILQ_EMPTY(&tree->members)) {
        tree_free(tree);
        return NULL;
    }
    if (target->kind == METRIHOST_TARGET_COMMAND) {
        tree->root = TAILQ_FIRST(&tree->members);
        tree->newest_pid[0] = tree->newest_pid[1] = target->pid;
        if (wanted & ALL_COUNTS)
            tree->clock = exec_clock_open(target->pid, -1);
    }
    return tree;
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    while (!TAILQ_EMPTY(&tree->members))
        dismiss(tree, TAILQ_FIRST(&tree->members));
    procfile_close(&tree->loadavg);
    if (tree->clock >= 0)
        close(tree->clock);
    if (tree->member_bits)
        munmap(tree->member_bits, PID_LIMIT / CHAR_BIT);
    free(tree);
}

/*
 * Whether a task may have started, judged by the newest pid, which ends /proc/loadavg. A task has
 * its pid before it is listed anywhere, so each change is looked into twice.
 */
static bool poll_new_tasks(struct tree *tree)
{
    if (!tree->probed) {
        tree->probed = true;
        struct statfs mount; /* LXCFS puts a stale imitation there */
        tree->has_newest_pid = !statfs("/proc/loadavg", &mount) && mount.f_type == PROC_SUPER_MAGIC;
        tree->has_children_files = !access("/proc/thread-self/children", R_OK);
    }
    const char *text = tree->has_newest_pid ? procfile_read(&tree->loadavg, "/proc/loadavg") : NULL;
    const char *last_field = text ? strrchr(text, ' ') : NULL;
    uint64_t newest = 0;
    if (last_field)
        procfile_numbers(last_field, &newest, 1);

    pid_t *history = tree->newest_pid;
    history[2] = history[1];
    history[1] = history[0];
    history[0] = (pid_t)newest;
    return !history[0] || history[0] != history[2];
}

static bool is_recent(const struct tree *tree, pid_t pid)
{
    pid_t after = tree->newest_pid[2], newest = tree->newest_pid[0];
    if (!after || !newest)
        return true;
    return after <= newest ? pid > after && pid <= newest : pid > after || pid <= newest;
}

static void admit_if_child(pid_t pid, void *context)
{
    struct tree *tree = context;
    if (!is_member(tree, pid) && is_recent(tree, pid) && is_member(tree, tasks_parent_of(pid)))
        admit(pid, tree);
}

static void add_times(struct schedule_times *sum, const struct schedule_times *part)
{
    sum->ran_ns += part->ran_ns;
    sum->queued_ns += part->queued_ns;
}

static void note_departure(struct tree *tree, struct tree_member *member)
{
    const struct proc_process *process = &member->process;
    usage_add_counts(&tree->departed.owns, &process->own);
    add_times(&tree->departed.times, &process->times);
    footprint_note_departure(&tree->footprint, member);
    if (member->adrift) {
        usage_add_counts(&tree->departed.wholes, &process->whole);
        if (process->live_threads)
            tree->doubts.gaps[GAP_UNWAITED] |= ALL_COUNTS;
        tree->doubts.gaps[GAP_ENDED_TASKS] |= SWITCH_COUNTS;
        tree->doubts.gaps[GAP_UNREADABLE] |= process->refused;
    }
    dismiss(tree, member);
}

static bool has_measured_parent(const struct tree *tree, const struct proc_process *process)
{
    return is_member(tree, process->parent) ||
           (tree->target->orphans && process->parent == tree->recorder);
}

static bool is_unchanged(const struct tree *tree, const struct tree_member *member)
{
    return !tree->is_thorough && tree->now - member->read_at < LONGEST_UNREAD_NS &&
           (member->adrift || has_measured_parent(tree, &member->process)) &&
           !process_has_run(&member->process);
}

/* False if the process is gone. */
static bool read_member(struct tree *tree, struct tree_member *member, bool new_tasks)
{
    struct proc_process *process = &member->process;
    member->owes_listing |= new_tasks;
    if (is_unchanged(tree, member))
        return true;
    new_tasks = member->owes_listing;
    member->owes_listing = false;
    member->read_at = tree->now;

    enum process_state state = process_read(process, tree->wanted, new_tasks);
    if (state == PROCESS_UNREADABLE) {
        tree->doubts.gaps[GAP_UNREADABLE] |= ALL_LEVELS | FOOTPRINT_LEVELS;
    } else if (state == PROCESS_READ) {
        member->adrift = !has_measured_parent(tree, process);
        if (new_tasks && tree->has_children_files)
            process_list_children(process, admit, tree);
    }
    /* Our own child stays, for the rusage that is about to come. */
    return state != PROCESS_GONE || member == tree->root;
}

static void read_orphans(struct tree *tree, bool new_tasks)
{
    if (!tree->target->orphans)
        return;
    struct metrihost_reaped reaped = {.size = sizeof reaped};
    tree->target->orphans(&reaped, new_tasks ? admit : NULL, tree);
    tree->reaped = (struct usage){
        .of = {[BYTES_READ] = reaped.rchar,
               [BYTES_WRITTEN] = reaped.wchar,
               [READ_CALLS] = reaped.syscr,
               [WRITE_CALLS] = reaped.syscw,
               [PEAK_RESIDENT] = (uint64_t)reaped.usage.ru_maxrss * KIB},
    };
    usage_add_rusage(&tree->reaped, &reaped.usage);
    tree->reaped.known = 0; /* what can be read is for the live processes to say */
}

static void read_members(struct tree *tree, bool new_tasks)
{
    if (new_tasks && !tree->has_children_files)
        procfile_list(NULL, admit_if_child, tree, "/proc");

    struct tree_member *member = TAILQ_FIRST(&tree->members);
    while (member) {
        bool settled = member == tree->root && tree->root_ended;
        bool present = settled || read_member(tree, member, new_tasks);
        struct tree_member *next = TAILQ_NEXT(member, link);
        if (!present)
            note_departure(tree, member);
        member = next;
    }
}

static struct sums sum_counts(const struct tree *tree)
{
    struct sums sums = tree->departed;
    usage_add_counts(&sums.wholes, &tree->reaped);
    const struct tree_member *member;
    TAILQ_FOREACH (member, &tree->members, link) {
        usage_add_counts(&sums.owns, &member->process.own);
        usage_add_counts(&sums.wholes, &member->process.whole);
        add_times(&sums.times, &member->process.times);
    }
    return sums;
}

static void update_counts(struct tree *tree)
{
    struct sums sums = tree->latest = sum_counts(tree);
    if (!tree->readings)
        tree->first = sums;
    /* Our fork has used next to nothing, so it needs no baseline where its files are closed. */
    quantity_set known = tree->root ? sums.wholes.known : tree->first.wholes.known;
    for (enum usage_field quantity = 0; quantity < FIRST_LEVEL; quantity++) {
        if (!(known & ONLY(quantity)))
            continue;
        uint64_t wholes = usage_growth(&sums.wholes, &tree->first.wholes, quantity);
        uint64_t owns = usage_growth(&sums.owns, &tree->first.owns, quantity);
        usage_raise(&tree->total, quantity, wholes > owns ? wholes : owns);
        /* We saw more than the rusage holds. The 1% is for its rounding. */
        if (tree->root_ended && tree->total.of[quantity] > wholes + wholes / 100 + 1)
            tree->doubts.gaps[GAP_UNWAITED] |= ALL_COUNTS;
    }
    if (process_has_schedstat())
        usage_set(&tree->total, QUEUE_TIME, sums.times.queued_ns - tree->first.times.queued_ns);
}

static void add_levels(struct usage *total, const struct proc_process *process)
{
    if (process->own.known & ONLY(RESIDENT))
        usage_add(total, RESIDENT, process->own.of[RESIDENT]);
    if (process->own.known & ONLY(PEAK_RESIDENT))
        usage_raise(total, PEAK_RESIDENT, process->own.of[PEAK_RESIDENT]);
    if (process->live_threads) {
        usage_add(total, THREADS, process->live_threads);
        usage_add(total, PROCESSES, 1);
    }
}

static void update_levels(struct tree *tree)
{
    struct usage *total = &tree->total;
    total->of[RESIDENT] = total->of[THREADS] = total->of[PROCESSES] = 0;
    total->known &= ~ALL_LEVELS | ONLY(PEAK_RESIDENT);

    const struct tree_member *member;
    TAILQ_FOREACH (member, &tree->members, link) {
        const struct proc_process *process = &member->process;
        if (member == tree->root && process->before_exec) {
            tree->fork_peak = MAX(tree->fork_peak, process->own.of[PEAK_RESIDENT]);
            continue; /* this is still a copy of the recorder */
        }
        add_levels(total, process);
    }
    if (tree->reaped.of[PEAK_RESIDENT])
        usage_raise(total, PEAK_RESIDENT, tree->reaped.of[PEAK_RESIDENT]);
}

/* ru_maxrss survives exec, so it is the command's own only if our fork stayed below it. */
static void settle_peak(struct tree *tree)
{
    struct usage *total = &tree->total;
    if (tree->rusage_peak <= total->of[PEAK_RESIDENT])
        return;
    usage_set(total, PEAK_RESIDENT, tree->rusage_peak);
    tree->doubts.peak_is_bound =
        tree->rusage_peak > NEGLIGIBLE_PEAK && tree->rusage_peak <= tree->fork_peak + FORK_GROWTH;
}

/*
 * The kernel drops the rusage of a child whose parent ignores SIGCHLD, as the first process of a
 * PID namespace does while it exits. Only the inherited clock has that child's time, or shows a
 * short one.
 */
static void settle_cpu_time(struct tree *tree)
{
    /* Wide, since this clock alone runs on in interrupts and while a hypervisor has the CPU. */
    enum { MARGIN_PARTS = 10, MARGIN_NS = 20000000 };
    uint64_t clock_ns, cpu_ns = tree->total.of[CPU_TIME];
    if (!tree_read_clock(tree, &clock_ns))
        return;
    if (clock_ns > cpu_ns + cpu_ns / MARGIN_PARTS + MARGIN_NS)
        tree->doubts.gaps[GAP_UNWAITED] |= ALL_COUNTS;
    if (tree->doubts.gaps[GAP_UNWAITED])
        usage_raise(&tree->total, CPU_TIME, clock_ns);
}

struct usage tree_read(struct tree *tree, enum metrihost_reading reading)
{
    tree->now = monotonic_now();
    tree->is_thorough = reading != METRIHOST_READING_TICK;
    /* A held fork has no children yet. */
    bool new_tasks = (!tree->root || tree->readings) && !tree->root_ended && poll_new_tasks(tree);
    read_orphans(tree, new_tasks || tree->root_ended);
    if (tree->root_ended && TAILQ_NEXT(tree->root, link))
        new_tasks = poll_new_tasks(tree);
    read_members(tree, new_tasks);

    update_counts(tree);
    update_levels(tree);
    if (tree->root_ended) {
        settle_peak(tree);
        settle_cpu_time(tree);
    }
    tree->readings++;
    return tree->total;
}

void tree_read_footprint(struct tree *tree, struct usage *usage)
{
    bool is_held = tree->root && tree->root->process.before_exec && !tree->root_ended;
    if (!is_held)
        footprint_read(&tree->footprint, &tree->members, usage);
}

void tree_root_ended(struct tree *tree, const struct rusage *rusage)
{
    if (!tree->root)
        return;
    process_settle(&tree->root->process, tree->wanted, rusage);
    tree->rusage_peak = (uint64_t)rusage->ru_maxrss * KIB;
    tree->root_ended = true;
}

bool tree_read_clock(const struct tree *tree, uint64_t *clock_ns)
{
    return tree->clock >= 0 && read(tree->clock, clock_ns, sizeof *clock_ns) == sizeof *clock_ns;
}

/* Judged by CPU time and faults, which a parent shows as soon as it has waited for a child. */
bool tree_lacks_switches(const struct tree *tree)
{
    enum { PARTS = 20 };
    static const enum usage_field signs[] = {CPU_TIME, FAULTS};
    for (size_t i = 0; i < LENGTH(signs); i++) {
        uint64_t all = tree->total.of[signs[i]];
        if (usage_growth(&tree->latest.owns, &tree->first.owns, signs[i]) < all - all / PARTS)
            return true;
    }
    return false;
}

/* Whether the threads that we could not follow matter, had they waited as the others did. */
static bool lacks_queue_time(const struct tree *tree, uint64_t seen_ns)
{
    enum { PARTS = 10, LEAST_NS = 100000000 };
    uint64_t cpu_ns = tree->total.of[CPU_TIME], queued_ns = tree->total.of[QUEUE_TIME];
    if (queued_ns < LEAST_NS || seen_ns + cpu_ns / PARTS >= cpu_ns)
        return false;
    double lacking_ns = (double)queued_ns * (double)(cpu_ns - seen_ns) / (double)MAX(seen_ns, 1);
    return MIN(lacking_ns, (double)cpu_ns) > LEAST_NS + (double)cpu_ns / PARTS;
}

/* Whether all CPU time is of threads that readings saw, give or take a kernel's tick or two. */
static bool saw_all_tasks(const struct tree *tree, uint64_t seen_ns)
{
    enum { PARTS = 100, LEAST_NS = 10000000 };
    uint64_t cpu_ns = tree->total.of[CPU_TIME];
    return process_has_schedstat() && seen_ns + cpu_ns / PARTS + LEAST_NS >= cpu_ns;
}

struct tree_doubts tree_doubts(const struct tree *tree)
{
    struct tree_doubts doubts = tree->doubts;
    doubts.seen_cpu_ns = tree->latest.times.ran_ns - tree->first.times.ran_ns;
    doubts.footprint_is_unsure = footprint_is_unsure(&tree->footprint);
    if (lacks_queue_time(tree, doubts.seen_cpu_ns))
        doubts.gaps[GAP_SHORT_TASKS] = ONLY(QUEUE_TIME);
    if (!tree->root_ended && !saw_all_tasks(tree, doubts.seen_cpu_ns))
        doubts.gaps[GAP_ENDED_TASKS] |= SWITCH_COUNTS;
    uint64_t seen = tree->latest.owns.of[SWITCHES], all = tree->total.of[SWITCHES];
    doubts.switches_come_late = tree->wanted & SWITCH_COUNTS &&
                                tree->readings >= SHORTEST_TIMELINE && all / 2 > seen &&
                                !tree_lacks_switches(tree);
    const struct tree_member *member;
    TAILQ_FOREACH (member, &tree->members, link)
        doubts.gaps[GAP_UNREADABLE] |= member->process.refused;
    return doubts;
}
