#include "common/schedule.h"

#include <linux/futex.h>
#include <sched.h>
#include <stddef.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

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

/* A short run needs close samples for a timeline at all. A multiple keeps plugins in step. */
static uint64_t period_at(const struct schedule *schedule, uint64_t time)
{
    enum { PARTS_OF_THE_RUN = 10 };
    uint64_t eased = MIN((time - schedule->start) / PARTS_OF_THE_RUN, schedule->longest_period_ns);
    return MAX(eased / schedule->period_ns, 1) * schedule->period_ns;
}

void schedule_run(struct schedule *schedule, void (*tick)(void *context, uint64_t now),
                  void *context)
{
    prctl(PR_SET_TIMERSLACK, 1); /* the default of 50 us would be half of a short period */
    ask_for_short_slices();
    uint64_t period = schedule->period_ns;
    uint64_t deadline = schedule->start + period;
    for (;;) {
        sleep_until(schedule, deadline);
        uint64_t now = clock_now();
        uint64_t overslept = now > deadline ? (now - deadline) / period : 0;
        schedule->missed_ticks += overslept;
        if (atomic_load_explicit(&schedule->stopped, memory_order_acquire))
            return;
        if (now < deadline)
            continue; /* woken by a signal */
        deadline += overslept * period;
        period = period_at(schedule, deadline);
        deadline += period;
        schedule->ticks++;
        tick(context, now);
    }
}

void schedule_stop(struct schedule *schedule)
{
    atomic_store_explicit(&schedule->stopped, 1, memory_order_release);
    syscall(SYS_futex, &schedule->stopped, futex_operation(schedule, FUTEX_WAKE), 1, NULL, NULL, 0);
}
