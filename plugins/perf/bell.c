#include "bell.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "kernel.h"
#include "support.h"

/* Its event counts nothing. It is on this process, which outlives the target's threads. */
static int open_ring(struct bell *bell, int cpu)
{
    struct perf_event_attr attr = kernel_dummy.attr;
    attr.disabled = attr.watermark = attr.wakeup_watermark = 1;
    struct place place = {getpid(), cpu};
    int fd = kernel_open(attr, place, -1);
    if (fd < 0)
        return kernel_explain(fd, &kernel_dummy, place);
    bell->fds[bell->count] = fd;
    bell->polled[1 + bell->count] = (struct pollfd){fd, POLLIN};
    int error = ring_map(&bell->rings[bell->count++], fd, 0);
    return error ? kernel_explain(error, &kernel_dummy, place) : 0;
}

int bell_open(struct bell *bell, const struct cpus *cpus)
{
    size_t count = cpus_count(cpus);
    *bell = (struct bell){cpus, 0, calloc(count, sizeof *bell->rings), calloc(count, sizeof(int)),
                          calloc(1 + count, sizeof *bell->polled)};
    if (bell->polled)
        bell->polled[0] = (struct pollfd){eventfd(0, EFD_CLOEXEC), POLLIN};
    if (!bell->rings || !bell->fds || !bell->polled)
        return out_of_memory();
    if (bell->polled[0].fd < 0)
        return metrihost_fail("eventfd: %s", strerror(errno));
    for (int cpu = cpus_next(cpus, 0); cpu >= 0; cpu = cpus_next(cpus, cpu + 1))
        if (open_ring(bell, cpu))
            return -1;
    return 0;
}

void bell_close(struct bell *bell)
{
    for (size_t i = 0; i < bell->count; i++) {
        ring_unmap(&bell->rings[i]);
        close(bell->fds[i]);
    }
    if (bell->polled && bell->polled[0].fd >= 0)
        close(bell->polled[0].fd);
    free(bell->rings);
    free(bell->fds);
    free(bell->polled);
}

int bell_connect(const struct bell *bell, int fd, int cpu)
{
    size_t rank = 0;
    for (int lower = 0; lower < cpu; lower++)
        rank += cpus_has(bell->cpus, lower);
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, bell->fds[rank]) ? -errno : 0;
}

void bell_arm(struct bell *bell)
{
    for (size_t i = 0; i < bell->count; i++)
        ring_discard(&bell->rings[i]);
}

bool bell_wait(struct bell *bell, struct timespec timeout, bool listen)
{
    ppoll(bell->polled, listen ? 1 + bell->count : 1, &timeout, NULL);
    return !bell->polled[0].revents;
}

void bell_stop(const struct bell *bell)
{
    eventfd_write(bell->polled[0].fd, 1);
}
