#include "agent/ticker.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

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
    bool (*is_to_blame)(void);
};

static struct kernel_action ours;
static void (*_Atomic libc_handler)(int, siginfo_t *, void *);
static void (*on_tick)(uintptr_t address);
static _Thread_local struct limited_call *volatile limited_call
    __attribute__((tls_model("initial-exec")));

/* 0 where we cannot tell, which counts as a bad moment. */
static uintptr_t interrupted_address(const ucontext_t *context)
{
#if defined __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined __aarch64__
    return context->uc_mcontext.pc;
#elif defined __powerpc64__
    return context->uc_mcontext.gp_regs[32];
#elif defined __riscv
    return context->uc_mcontext.__gregs[REG_PC];
#else
    return 0;
#endif
}

static void handle(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER) {
        if (libc_handler)
            libc_handler(number, info, context);
    } else if (!info->si_value.sival_ptr) {
        on_tick(interrupted_address(context));
    } else if (info->si_value.sival_ptr == limited_call && limited_call->is_to_blame()) {
        siglongjmp(limited_call->way_out, 1);
    }
}

static void kernel_sigaction(int number, const struct kernel_action *action,
                             struct kernel_action *old)
{
    syscall(SYS_rt_sigaction, number, action, old, _NSIG / 8);
}

void ticker_install(void (*tick)(uintptr_t address))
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
    /* A sanitizer puts its own handler between, which does not know our signal. */
    ours.handler = handle;
    ticker_reinstall();
}

void ticker_reinstall(void)
{
    if (!on_tick)
        return;
    int saved_errno = errno;
    struct kernel_action old = {0};
    kernel_sigaction(TICKER_SIGNAL, &ours, &old);
    if (old.handler != handle && (uintptr_t)old.handler > (uintptr_t)SIG_IGN)
        libc_handler = old.handler;
    errno = saved_errno;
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

void ticker_stop(int *timer)
{
    if (*timer != TICKER_NONE)
        syscall(SYS_timer_delete, *timer);
    *timer = TICKER_NONE;
}

bool ticker_call_limited(void (*function)(void *), void *argument, uint64_t limit_ns,
                         bool (*is_to_blame)(void))
{
    struct limited_call call = {.is_to_blame = is_to_blame};
    volatile int timer = TICKER_NONE;
    volatile bool returned = false;
    if (!sigsetjmp(call.way_out, true)) {
        limited_call = &call;
        timer = start_timer(CLOCK_MONOTONIC, &call, limit_ns);
        function(argument);
        returned = true;
    }
    limited_call = NULL;
    ticker_stop(&(int){timer});
    return returned;
}
