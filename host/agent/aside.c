#include "agent/aside.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <ucontext.h>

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

void aside_call(struct aside *aside, void (*function)(void))
{
    char *bottom = (char *)(aside + 1) - MAPPING_SIZE + GUARD_SIZE;
    ucontext_t *callee = &aside->callee;
    getcontext(callee);
    /* Added to the mask, so that the ticker's own signal stays as it is. */
    sigset_t all;
    sigfillset(&all);
    sigorset(&callee->uc_sigmask, &callee->uc_sigmask, &all);
    callee->uc_stack = (stack_t){.ss_sp = bottom, .ss_size = (size_t)((char *)aside - bottom)};
    callee->uc_link = &aside->caller;
    makecontext(callee, function, 0);
    swap(&aside->caller, callee);
}
