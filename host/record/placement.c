/*
 * Where the recorder of a bound target runs. A spare CPU is best. Without one, it is the target's
 * own: a neighbour would be preempted, and reading counters from there interrupts the target too.
 * For a target that is not bound, the kernel chooses.
 */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <metrihost/moments.h>

#include "record/cpus.h"
#include "record/processes/task_files.h"
#include "record/session.h"

/* Some steps of /proc/stat at first; then seldom, as it is long on a large machine. */
#define FIRST_WINDOW_NS (50 * NS_PER_MS)
#define LONGEST_WINDOW_NS (4 * NS_PER_S)

/* Recorders that share a spare CPU take turns, and so interrupt their ranks one after another. */
enum { MOST_RANKS_A_SPARE_CPU = 8 };

struct placement {
    struct source source;
    struct session *session;
    struct cpu_mask given; /* to the recorder at its start; a rank's has left the rank's CPUs */
    struct cpu_mask current;
    struct cpu_times times; /* as of the last look */
    uint64_t start, next_look;
};

static bool is_same(const struct cpu_mask *one, const struct cpu_mask *other)
{
    return CPU_EQUAL_S(sizeof one->bits, one->bits, other->bits);
}

/*
 * Whether ranks that are bound like this one leave too few CPUs. /proc/stat would take a second to
 * show that, since ranks sleep in MPI_Init.
 */
static bool ranks_fill_node(const struct placement *placement, const struct cpu_mask *own)
{
    const struct job_hooks *job = placement->session->options->job_hooks;
    if (!job || job->ranks_on_node < 2)
        return false;
    struct cpu_mask all;
    CPU_OR_S(sizeof all.bits, all.bits, placement->given.bits, own->bits);
    uint64_t cpus = (uint64_t)cpu_mask_count(&all);
    uint64_t taken = MIN(job->ranks_on_node * (uint64_t)cpu_mask_count(own), cpus);
    return (cpus - taken) * MOST_RANKS_A_SPARE_CPU < job->ranks_on_node - 1;
}

static bool has_spare_cpu(const struct placement *placement, const struct cpu_times *now)
{
    CLEANUP(cpu_times_free) struct cpu_times spent = cpu_times_between(&placement->times, now);
    size_t spare = 0, busy = 0;
    array_for_each (time, &spent) {
        if (!cpu_mask_has(&placement->given, time->cpu))
            continue;
        /* Even a third, since what else keeps it busy may be our own work. */
        bool is_spare = 2 * (time->idle_ns + time->io_wait_ns) >= time->busy_ns;
        spare += is_spare;
        busy += !is_spare;
    }
    return placement->session->options->job_hooks ? spare * MOST_RANKS_A_SPARE_CPU >= busy
                                                  : spare || !busy;
}

/* Beside a real-time task we would never get a turn. */
static bool would_share_its_cpu(pid_t pid)
{
    int policy = sched_getscheduler(pid) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE;
}

static void move_thread(pid_t tid, void *context)
{
    const struct cpu_mask *mask = context;
    sched_setaffinity(tid, sizeof mask->bits, mask->bits);
}

static void move_to(struct placement *placement, const struct cpu_mask *mask)
{
    if (is_same(mask, &placement->current))
        return;
    placement->current = *mask;
    if (task_files_are_ours())
        task_files_threads(getpid(), move_thread, &placement->current);
}

/* The ranks look in the same rounds, once they are of an age. */
static void plan_next_look(struct placement *placement, uint64_t now)
{
    bool is_young = now - placement->start < LONGEST_WINDOW_NS;
    placement->next_look = metrihost_next_moment(now, is_young ? NS_PER_S : LONGEST_WINDOW_NS);
}

static void run(struct source *source, uint64_t start)
{
    ((struct placement *)source)->start = start;
}

static void attend(struct source *source)
{
    struct placement *placement = (struct placement *)source;
    pid_t pid = placement->session->target.pid;
    uint64_t now = clock_now();
    if (now < placement->next_look)
        return;
    source->due = 0;
    struct cpu_mask own;
    if (!cpu_mask_of(pid, &own) || is_same(&own, &placement->given) || !would_share_its_cpu(pid)) {
        move_to(placement, &placement->given);
        return;
    }
    if (ranks_fill_node(placement, &own)) {
        move_to(placement, &own);
        plan_next_look(placement, now);
        return;
    }

    struct cpu_times times = cpu_times_read();
    if (placement->times.count) {
        move_to(placement, has_spare_cpu(placement, &times) ? &placement->given : &own);
        plan_next_look(placement, now);
    } else if (times.count) {
        placement->next_look = source->due = now + FIRST_WINDOW_NS;
    }
    cpu_times_free(&placement->times);
    placement->times = times;
}

static void free_placement(struct source *source)
{
    cpu_times_free(&((struct placement *)source)->times);
    free(source);
}

void placement_prepare(struct session *session)
{
    static const struct source_methods methods = {
        .run = run, .attend = attend, .free = free_placement};
    struct cpu_mask given;
    if (!session->target.pid || !cpu_mask_of(0, &given))
        return;
    struct placement *placement = xcalloc(1, sizeof *placement);
    *placement = (struct placement){.source = {.methods = &methods, .fd = -1},
                                    .session = session,
                                    .given = given,
                                    .current = given};
    session_add_source(session, &placement->source);
}
