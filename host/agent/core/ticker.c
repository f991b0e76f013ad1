#include "agent/core/ticker.h"

#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/core/core.h"
#include "base/clock.h"

enum { TICKER_SIGNAL = __SIGRTMIN + 1 };
/* The kernel's MAKE_THREAD_CPUCLOCK(0, CPUCLOCK_VIRT), for which libc has no name. */
enum { CLOCK_THREAD_USER_TIME = -3 };

/* What rt_sigaction takes. Only its first member is the same on every architecture. */
struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long rest[7];
};

struct limited_call {
    sigjmp_buf way_out;
    volatile enum call_outcome outcome;
    pid_t pid;
    bool (*is_to_blame)(void);
};

static struct kernel_action ours;
static void (*_Atomic libc_handler)(int, siginfo_t *, void *);
static void (*on_tick)(void);

static void jump_out(struct limited_call *call, enum call_outcome outcome)
{
    call->outcome = outcome;
    siglongjmp(call->way_out, 1);
}

static void handle(int number, siginfo_t *info, void *context)
{
    struct limited_call *limited_call = thread_state()->limited_call;
    if (info->si_code != SI_TIMER) {
        if (libc_handler)
            libc_handler(number, info, context);
    } else if (!info->si_value.sival_ptr) {
        on_tick();
    } else if (info->si_value.sival_ptr == limited_call && limited_call->is_to_blame()) {
        jump_out(limited_call, CALL_HUNG);
    }
}

static void kernel_sigaction(int number, const struct kernel_action *action,
                             struct kernel_action *old)
{
    syscall(SYS_rt_sigaction, number, action, old, _NSIG / 8);
}

void ticker_install(void (*tick)(void))
{
    on_tick = tick;
    /*
     * sigaction refuses our signal, but only it knows how to return from a handler. So it fills the
     * form in for a signal that nothing sends, which is put back at once.
     */
    struct sigaction action = {.sa_sigaction = handle,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    struct kernel_action before = {0};
    kernel_sigaction(SIGSTKFLT, NULL, &before);
    sigaction(SIGSTKFLT, &action, NULL);
    kernel_sigaction(SIGSTKFLT, &before, &ours);
    ticker_reinstall();
}

void ticker_reinstall(void)
{
    if (!on_tick)
        return;
    struct kernel_action old = {0};
    kernel_sigaction(TICKER_SIGNAL, &ours, &old);
    if (old.handler != handle && (uintptr_t)old.handler > (uintptr_t)SIG_IGN)
        libc_handler = old.handler;
}

void ticker_reclaim(void)
{
    if (on_tick)
        kernel_sigaction(TICKER_SIGNAL, &ours, NULL);
}

static int start_timer(clockid_t clock, void *value, uint64_t period_ns)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = TICKER_SIGNAL,
        .sigev_value.sival_ptr = value,
        ._sigev_un._tid = (pid_t)syscall(SYS_gettid),
    };
    struct itimerspec times = {clock_timespec(period_ns), clock_timespec(period_ns)};
    int timer;
    if (!on_tick || !period_ns || syscall(SYS_timer_create, clock, &event, &timer) < 0)
        return TICKER_NONE;
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
    return timer;
}

int ticker_start(uint64_t period_ns)
{
    return start_timer(CLOCK_THREAD_USER_TIME, NULL, period_ns);
}

void ticker_stop(_Atomic int *timer)
{
    int running = atomic_exchange(timer, TICKER_NONE);
    if (running != TICKER_NONE)
        syscall(SYS_timer_delete, running);
}

enum call_outcome ticker_call_limited(void (*function)(void *), void *argument, uint64_t limit_ns,
                                      bool (*is_to_blame)(void))
{
    struct limited_call call = {.is_to_blame = is_to_blame, .pid = getpid()};
    volatile int timer = TICKER_NONE;
    if (!sigsetjmp(call.way_out, true)) {
        thread_state()->limited_call = &call;
        timer = start_timer(CLOCK_MONOTONIC, &call, limit_ns);
        function(argument);
    }
    thread_state()->limited_call = NULL;
    ticker_stop(&(_Atomic int){timer});
    return call.outcome;
}

void ticker_give_up_call(void)
{
    struct limited_call *call = thread_state()->limited_call;
    /* A child that the plugin has forked may end as it likes. */
    if (call && call->pid == getpid())
        jump_out(call, CALL_GAVE_UP);
}
