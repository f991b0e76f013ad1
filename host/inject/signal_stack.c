#include "inject/measuring.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local struct {
    void *ours;
    stack_t programs;
} stacks __attribute__((tls_model("initial-exec")));

static int kernel_sigaltstack(const stack_t *wanted, stack_t *old)
{
    return (int)NEXT(syscall)(SYS_sigaltstack, wanted, old);
}

static void ensure_room(void)
{
    kernel_sigaltstack(NULL, &stacks.programs);
    if (stacks.programs.ss_size >= SIGNAL_STACK_SIZE)
        return;
    stack_t ours = {
        .ss_sp = stacks.ours,
        .ss_size = SIGNAL_STACK_SIZE,
        .ss_flags = stacks.programs.ss_flags & ~(SS_DISABLE | SS_ONSTACK),
    };
    kernel_sigaltstack(&ours, NULL);
}

void signal_stack_use(void *memory)
{
    if (stacks.ours)
        return;
    stacks.ours = memory;
    ensure_room();
}

bool signal_stack_is_in_use(void)
{
    stack_t stack;
    return kernel_sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

INTERPOSE(int, sigaltstack, const stack_t *wanted, stack_t *old)
{
    if (!stacks.ours)
        return kernel_sigaltstack(wanted, old);
    /* The kernel checks the program's stack, and no tick may come while it has that one. */
    unsigned long all[2] = {~0UL, ~0UL}, mask[2];
    NEXT(syscall)(SYS_rt_sigprocmask, SIG_BLOCK, all, mask, _NSIG / 8);
    int result = kernel_sigaltstack(wanted, old);
    if (result == 0 && old && old->ss_sp == stacks.ours) {
        int in_use = old->ss_flags & SS_ONSTACK;
        *old = stacks.programs;
        if (!(old->ss_flags & SS_DISABLE))
            old->ss_flags |= in_use;
    }
    if (result == 0 && wanted)
        ensure_room();
    NEXT(syscall)(SYS_rt_sigprocmask, SIG_SETMASK, mask, NULL, _NSIG / 8);
    return result;
}
