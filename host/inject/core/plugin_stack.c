#include "inject/core/core.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* From the bottom up: a guard, the signal stack, a guard, the stack, and struct plugin_stack. */
enum {
    GUARD_SIZE = 64 * 1024,
    STACK_START = GUARD_SIZE + SIGNAL_STACK_SIZE + GUARD_SIZE,
    MAPPING_SIZE = STACK_START + 1024 * 1024,
};

struct plugin_stack {
    ucontext_t caller;
    ucontext_t callee;
};

struct plugin_stack *plugin_stack_new(void)
{
    char *memory = mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    mprotect(memory, GUARD_SIZE, PROT_NONE);
    mprotect(memory + STACK_START - GUARD_SIZE, GUARD_SIZE, PROT_NONE);
    return (struct plugin_stack *)(memory + MAPPING_SIZE) - 1;
}

static char *mapping_of(struct plugin_stack *stack)
{
    return (char *)(stack + 1) - MAPPING_SIZE;
}

void *plugin_stack_for_signals(struct plugin_stack *stack)
{
    return mapping_of(stack) + GUARD_SIZE;
}

/* A context's own mask will not do: on the way back, libc sets it before it changes stacks. */
static void call_with_mask(struct plugin_stack *stack, void (*function)(void), const sigset_t *mask)
{
    sigset_t before;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, mask, &before, _NSIG / 8);
    char *bottom = mapping_of(stack) + STACK_START;
    ucontext_t *callee = &stack->callee;
    getcontext(callee);
    callee->uc_stack = (stack_t){.ss_sp = bottom, .ss_size = (size_t)((char *)stack - bottom)};
    callee->uc_link = &stack->caller;
    makecontext(callee, function, 0);
    swapcontext(&stack->caller, callee);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, _NSIG / 8);
}

void plugin_stack_call(struct plugin_stack *stack, void (*function)(void))
{
    sigset_t programs;
    sigfillset(&programs); /* which leaves out the C library's own, and so the ticker's */
    call_with_mask(stack, function, &programs);
}

void plugin_stack_call_undisturbed(struct plugin_stack *stack, void (*function)(void))
{
    sigset_t all;
    call_with_mask(stack, function, memset(&all, 0xFF, sizeof all));
}
