#include "plugin.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

void descriptors_watch(struct descriptors *descriptors)
{
    descriptors->placeholders = 0;
    int fd;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd < LOW_DESCRIPTORS)
        descriptors->placeholders |= 1U << fd;
    descriptors->first_free = fd;
    if (fd >= 0)
        close(fd);
}

static bool is_perf_event(int fd)
{
    char path[32], target[32] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof target - 1) > 0 &&
           !strcmp(target, "anon_inode:[perf_event]");
}

void descriptors_collect(struct descriptors *descriptors)
{
    /* They follow on from first_free, but for the gaps that other threads have made since. */
    enum { MOST_GAPS = 16 };
    descriptors->count = 0;
    for (int fd = descriptors->first_free, gaps = 0; gaps < MOST_GAPS; fd++) {
        int flags = fcntl(fd, F_GETFD);
        gaps += flags < 0;
        uint64_t id;
        if (flags != 0 || !is_perf_event(fd) || ioctl(fd, PERF_EVENT_IOC_ID, &id))
            continue;
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        if (descriptors->count < MOST_DESCRIPTORS) {
            descriptors->items[descriptors->count].fd = fd;
            descriptors->items[descriptors->count++].id = id;
        }
    }
    for (int fd = 0; fd < LOW_DESCRIPTORS; fd++)
        if (descriptors->placeholders & 1U << fd)
            close(fd);
}

static bool is_intact(const struct descriptors *descriptors, int i)
{
    uint64_t id;
    return !ioctl(descriptors->items[i].fd, PERF_EVENT_IOC_ID, &id) &&
           id == descriptors->items[i].id;
}

bool descriptors_intact(const struct descriptors *descriptors)
{
    for (int i = 0; i < descriptors->count; i++)
        if (!is_intact(descriptors, i))
            return false;
    return true;
}

void descriptors_close(struct descriptors *descriptors)
{
    for (int i = 0; i < descriptors->count; i++)
        if (is_intact(descriptors, i))
            close(descriptors->items[i].fd);
    descriptors->count = 0;
}

double descriptors_coverage(const struct descriptors *descriptors, bool multiplexed)
{
    enum { COUNT, ENABLED, RUNNING };
    double least = 1;
    for (int i = 0; i < descriptors->count; i++) {
        uint64_t words[1 + MOST_DESCRIPTORS] = {0};
        /* A pinned event that the kernel could not schedule reads as the end of a file. */
        if (read(descriptors->items[i].fd, words, sizeof words) == 0)
            return 0;
        if (multiplexed && (double)words[RUNNING] < least * (double)words[ENABLED])
            least = (double)words[RUNNING] / (double)words[ENABLED];
    }
    return least;
}
