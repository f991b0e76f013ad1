#include "inject/core/ticker.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "inject/core/core.h"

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
static struct kernel_action in_place; /* that, or with no ticks the one of the program's libc */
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

void ticker_prepare(void (*tick)(void))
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
}

void ticker_install(void)
{
    struct kernel_action old = {0};
    kernel_sigaction(TICKER_SIGNAL, on_tick ? &ours : NULL, &old);
    in_place = on_tick ? ours : old;
    if (old.handler != handle && (uintptr_t)old.handler > (uintptr_t)SIG_IGN)
        libc_handler = old.handler;
}

void ticker_reclaim(void)
{
    kernel_sigaction(TICKER_SIGNAL, &in_place, NULL);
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

void ticker_stop(volatile _Atomic int *timer)
{
    int running = atomic_exchange(timer, TICKER_NONE);
    if (running != TICKER_NONE)
        syscall(SYS_timer_delete, running);
}

/* The file holds "running", or the system call's number and its arguments. */
static bool read_system_call(pid_t tid, char *text, size_t size)
{
    snprintf(text, size, "/proc/self/task/%d/syscall", tid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* The kernel restarts such a wait after the handler. */
static bool is_endless_futex_wait(char *call)
{
    enum { TIMEOUT_ARGUMENT = 4 };
    if (strtol(call, &call, 10) != SYS_futex)
        return false;
    for (int i = 1; i < TIMEOUT_ARGUMENT; i++)
        strtoull(call, &call, 16);
    return strtoull(call, NULL, 16) == 0;
}

bool ticker_hurry(int timer, pid_t tid)
{
    char call[256];
    if (timer == TICKER_NONE || !read_system_call(tid, call, sizeof call))
        return false;
    if (strncmp(call, "running", strlen("running")) == 0) {
        struct itimerspec soon = {clock_timespec(NS_PER_US), clock_timespec(NS_PER_US)};
        return syscall(SYS_timer_settime, timer, 0, &soon, NULL) == 0;
    }
    siginfo_t tick = {.si_signo = TICKER_SIGNAL, .si_code = SI_TIMER};
    return is_endless_futex_wait(call) &&
           syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, TICKER_SIGNAL, &tick) == 0;
}

enum call_outcome ticker_call_limited(void (*function)(void *), void *argument, uint64_t limit_ns,
                                      bool (*is_to_blame)(void))
{
    struct limited_call call = {.is_to_blame = is_to_blame, .pid = getpid()};
    volatile _Atomic int timer = TICKER_NONE;
    if (!sigsetjmp(call.way_out, true)) {
        thread_state()->limited_call = &call;
        timer = start_timer(CLOCK_MONOTONIC, &call, limit_ns);
        function(argument);
    }
    thread_state()->limited_call = NULL;
    ticker_stop(&timer);
    return call.outcome;
}

void ticker_give_up_call(void)
{
    struct limited_call *call = thread_state()->limited_call;
    /* A child that the plugin has forked may end as it likes. */
    if (call && call->pid == getpid())
        jump_out(call, CALL_GAVE_UP);
}
