#include "inject/poll_until.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* This clock needs no time-stamp counter, which the program may have forbidden. */
static uint64_t coarse_now(void)
{
    return clock_read(CLOCK_MONOTONIC_COARSE);
}

bool poll_until(bool (*is_true)(void *context), void *context, uint64_t limit_ns)
{
    int saved_errno = errno;
    uint64_t give_up = coarse_now() + limit_ns;
    bool came_true;
    /* The system call, which is no cancellation point. */
    while (!(came_true = is_true(context)) && coarse_now() < give_up)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50 * NS_PER_US}, NULL);
    errno = saved_errno;
    return came_true;
}
