
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/agent_plan.h"
#include "inject/core/core.h"
#include "inject/core/ticker.h"

/* struct mallinfo2, which headers before glibc 2.33 lack. */
struct heap_usage {
    size_t fields[10];
};

static __typeof__(&write) next_write;
static __typeof__(&abort) next_abort;
static __typeof__(&exit) programs_exit;
static struct mallinfo (*programs_mallinfo)(void);
static struct heap_usage (*programs_mallinfo2)(void);

/* Both libcs begin with one array, which setenv changes in place. */
static void copy_environment(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = strdup(environ[i]); /* a program may write its title over the original */
    environ = copy;
    /* A plugin's child must not load that plugin again, which would start another. */
    unsetenv(PLAN_VARIABLE);
}

void plugin_libc_start(void)
{
    next_write = lookup_next("write");
    next_abort = lookup_next("abort");
    programs_exit = lookup_in_program("exit");
    programs_mallinfo = lookup_in_program("mallinfo");
    programs_mallinfo2 = lookup_in_program("mallinfo2");
    /* An arena takes 64 MiB of address space, and this libc never sees a thread give one back. */
    mallopt(M_ARENA_MAX, 1);
    copy_environment();
    stdout = stderr;
}

/* Only the program prints to its stdout. */
INTERPOSE(ssize_t, write, int fd, const void *bytes, size_t size)
{
    return next_write(fd == STDOUT_FILENO ? STDERR_FILENO : fd, bytes, size);
}

/* If the process must end, the program's exit writes its buffers. */
INTERPOSE(void, exit, int status)
{
    fflush(NULL);
    ticker_give_up_call();
    programs_exit(status);
}

/* std::terminate ends here too. */
INTERPOSE(void, abort, void)
{
    ticker_give_up_call();
    next_abort();
}

/* A plugin that asks for these measures the program's heap. */
INTERPOSE(struct mallinfo, mallinfo, void)
{
    return programs_mallinfo();
}

INTERPOSE(struct heap_usage, mallinfo2, void)
{
    return programs_mallinfo2();
}
