#include "agent/patience.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

bool patience_await(bool (*is_true)(void *context), void *context)
{
    int saved_errno = errno;
    bool came_true = is_true(context);
    for (uint64_t give_up = came_true ? 0 : clock_now() + NS_PER_S;
         !came_true && clock_now() < give_up; came_true = is_true(context)) {
        /* The system call, which is no cancellation point. */
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50 * NS_PER_US}, NULL);
    }
    errno = saved_errno;
    return came_true;
}
