#include "agent/aside.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { MAPPING_SIZE = 1024 * 1024, GUARD_SIZE = 64 * 1024 };

/* At the top of its mapping, above the stack. */
struct aside {
    ucontext_t caller;
    ucontext_t callee;
};

/* The C library's own: AddressSanitizer's would print a warning in the program. */
static __typeof__(&swapcontext) swap;

__attribute__((cold)) static void find_swap(void)
{
    swap = dlsym(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), "swapcontext");
}

struct aside *aside_new(void)
{
    if (!swap)
        find_swap();
    char *memory = mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    mprotect(memory, GUARD_SIZE, PROT_NONE);
    return (struct aside *)(memory + MAPPING_SIZE) - 1;
}

/* A context's own mask will not do: on the way back, libc sets it before it changes stacks. */
static void call_with_mask(struct aside *aside, void (*function)(void), const sigset_t *mask)
{
    sigset_t before;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, mask, &before, _NSIG / 8);
    char *bottom = (char *)(aside + 1) - MAPPING_SIZE + GUARD_SIZE;
    ucontext_t *callee = &aside->callee;
    getcontext(callee);
    callee->uc_stack = (stack_t){.ss_sp = bottom, .ss_size = (size_t)((char *)aside - bottom)};
    callee->uc_link = &aside->caller;
    makecontext(callee, function, 0);
    swap(&aside->caller, callee);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, _NSIG / 8);
}

void aside_call(struct aside *aside, void (*function)(void))
{
    sigset_t programs;
    sigfillset(&programs); /* which leaves out the C library's own, and so the ticker's */
    call_with_mask(aside, function, &programs);
}

void aside_call_undisturbed(struct aside *aside, void (*function)(void))
{
    sigset_t all;
    call_with_mask(aside, function, memset(&all, 0xFF, sizeof all));
}
