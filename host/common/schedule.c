#include "common/schedule.h"

#include <linux/futex.h>
#include <sched.h>
#include <stddef.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <metrihost/moments.h>

#include "common/clock.h"
#include "common/macros.h"

static int futex_operation(const struct schedule *schedule, int operation)
{
    return operation | (schedule->in_one_process ? FUTEX_PRIVATE_FLAG : 0);
}

/* A futex, since unlike clock_nanosleep it can be cut short without a signal. */
static void sleep_until(struct schedule *schedule, uint64_t deadline)
{
    struct timespec until = clock_timespec(deadline);
    syscall(SYS_futex, &schedule->stopped, futex_operation(schedule, FUTEX_WAIT_BITSET), 0, &until,
            NULL, FUTEX_BITSET_MATCH_ANY);
}

/* Since Linux 6.12 a thread with a short slice need not wait for a busy core's current one. */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } now = {0}; /* the kernel's sched_attr, which libc has only from glibc 2.41 */
    if (syscall(SYS_sched_getattr, 0, &now, sizeof now, 0) == 0 && now.policy == SCHED_OTHER) {
        now.runtime = 100 * NS_PER_US; /* the shortest */
        syscall(SYS_sched_setattr, 0, &now, 0);
    }
}

static uint64_t kernel_tick_ns(void)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    return (uint64_t)resolution.tv_nsec;
}

/*
 * A timer's interrupt programs the clock event device for the next timer in the queue, and a sleep
 * that ends before that one programs it again: up to a sixth of a tick's cost in a VM.
 * So two timers that nobody waits for hold the places of the next two deadlines.
 */
struct placeholders {
    int fds[2]; /* -1 where the kernel's tick comes first anyway */
    unsigned turn;
};

static struct placeholders open_placeholders(uint64_t period_ns)
{
    struct placeholders timers = {.fds = {-1, -1}};
    for (size_t i = 0; i < COUNT_OF(timers.fds) && period_ns < kernel_tick_ns(); i++)
        timers.fds[i] = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return timers;
}

static void hold_place(struct placeholders *timers, uint64_t deadline)
{
    int fd = timers->fds[timers->turn++ % COUNT_OF(timers->fds)];
    if (fd >= 0)
        timerfd_settime(fd, TFD_TIMER_ABSTIME,
                        &(struct itimerspec){.it_value = clock_timespec(deadline)}, NULL);
}

static void close_placeholders(struct placeholders *timers)
{
    for (size_t i = 0; i < COUNT_OF(timers->fds); i++)
        if (timers->fds[i] >= 0)
            close(timers->fds[i]);
}

enum { NO_SLACK = 1 }; /* 0 means the default of 50 us, which is half of a short period */

/*
 * With a kernel tick of slack, the timer expires in the interrupt of the next one, which comes
 * anyway and on all CPUs at once. Nodes have their kernel ticks at different moments, though.
 */
uint64_t schedule_slack(uint64_t period_ns, bool spans_nodes)
{
    return !spans_nodes && period_ns >= 2 * kernel_tick_ns() ? kernel_tick_ns() : NO_SLACK;
}

/*
 * As metrihost_next_moment, on CLOCK_MONOTONIC. Since Linux 6.4 the kernel's ticks fall on that
 * clock's multiples of TICK_NSEC, so a period that is too short for slack still meets them.
 */
static uint64_t next_moment_of_node(uint64_t after_ns, uint64_t period_ns)
{
    return ((after_ns + period_ns / 2) / period_ns + 1) * period_ns;
}

/*
 * A short run needs close samples for a timeline at all. Each period divides the next, so ranks
 * that differ in age still share their moments.
 */
static uint64_t eased_period(const struct schedule *schedule, uint64_t age_ns)
{
    static const struct {
        uint64_t from_ms, period_ms;
    } steps[] = {{600000, 1000}, {120000, 500}, {500, 100}, {150, 20}};
    for (size_t i = 0; schedule->eases && i < COUNT_OF(steps); i++)
        if (age_ns >= steps[i].from_ms * NS_PER_MS)
            return MAX(schedule->period_ns, steps[i].period_ms * NS_PER_MS);
    return schedule->period_ns;
}

/* What a tick costs, in CPU time, so that a busy machine does not thin the samples. */
struct cost_meter {
    uint64_t began, cpu_ns, ticks; /* at the start of the window */
    uint64_t window_cost_ns;       /* of the window before */
    uint64_t cost_ns;
};

static void meter_cost(struct cost_meter *meter, uint64_t now, uint64_t ticks)
{
    const uint64_t window_ns = 50 * NS_PER_MS;
    if (now - meter->began < window_ns)
        return;
    uint64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t cost_ns = (cpu_ns - meter->cpu_ns) / (ticks - meter->ticks);
    /* The less of two windows, as a single costly tick says nothing of the next. */
    *meter = (struct cost_meter){.began = now,
                                 .cpu_ns = cpu_ns,
                                 .ticks = ticks,
                                 .window_cost_ns = cost_ns,
                                 .cost_ns = MIN(cost_ns, meter->window_cost_ns)};
}

static uint64_t next_period(struct schedule *schedule, uint64_t now, uint64_t cost_ns)
{
    uint64_t most = schedule->most_period_ns ? schedule->most_period_ns : UINT64_MAX;
    uint64_t period = MIN(eased_period(schedule, now - schedule->start), most);
    uint64_t affordable = cost_ns * (schedule->is_given ? 2 : 20);
    for (; period < affordable && period <= most / 2; period *= 2)
        schedule->stretching_cost_ns = MAX(schedule->stretching_cost_ns, cost_ns);
    return period;
}

void schedule_run(struct schedule *schedule, void (*tick)(void *context, uint64_t now),
                  void *context)
{
    uint64_t period = schedule->period_ns, slack = schedule_slack(period, schedule->spans_nodes);
    uint64_t (*next_moment)(uint64_t after_ns, uint64_t period_ns) =
        slack == NO_SLACK && !schedule->spans_nodes ? next_moment_of_node : metrihost_next_moment;
    prctl(PR_SET_TIMERSLACK, slack);
    ask_for_short_slices();
    struct cost_meter meter = {.began = schedule->start,
                               .cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID)};
    CLEANUP(close_placeholders) struct placeholders placeholders = open_placeholders(period);
    for (uint64_t deadline = next_moment(schedule->start, period);;) {
        hold_place(&placeholders, next_moment(deadline, period));
        sleep_until(schedule, deadline);
        uint64_t now = clock_now();
        uint64_t overslept = now > deadline ? (now - deadline) / period : 0;
        schedule->missed_ticks += overslept;
        if (atomic_load_explicit(&schedule->stopped, memory_order_acquire))
            return;
        if (now < deadline)
            continue; /* woken by a signal */
        schedule->ticks++;
        schedule->longest_period_ns = MAX(schedule->longest_period_ns, period);
        tick(context, now);
        meter_cost(&meter, now, schedule->ticks);
        deadline += overslept * period;
        period = next_period(schedule, now, meter.cost_ns);
        deadline = next_moment(deadline, period);
    }
}

void schedule_stop(struct schedule *schedule)
{
    atomic_store_explicit(&schedule->stopped, 1, memory_order_release);
    syscall(SYS_futex, &schedule->stopped, futex_operation(schedule, FUTEX_WAKE), 1, NULL, NULL, 0);
}
