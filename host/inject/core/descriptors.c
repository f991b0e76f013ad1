#include "inject/core/core.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Scripts and daemons take numbers below this for granted, and would replace a plugin's files. */
enum { PROGRAMS_DESCRIPTORS = 20 };

static int open_lowest(void)
{
    return open("/", O_PATH | O_CLOEXEC);
}

uint32_t descriptors_hold_low(void)
{
    uint32_t held = 0;
    int first = open_lowest(), fd = first;
    for (; fd >= 0 && fd < PROGRAMS_DESCRIPTORS; fd = fcntl(first, F_DUPFD_CLOEXEC, 0))
        held |= 1U << fd;
    if (fd >= 0)
        close(fd);
    return held;
}

void descriptors_release(uint32_t held)
{
    for (; held; held &= held - 1)
        close(__builtin_ctz(held));
}

bool descriptors_are_short(void)
{
    struct rlimit limit;
    int fd = open_lowest();
    if (fd >= 0)
        close(fd);
    return fd < 0 || (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd > limit.rlim_cur / 4 * 3);
}
