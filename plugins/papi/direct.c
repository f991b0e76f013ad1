#include "plugin.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <perfmon/perf_event.h>

static pid_t task_of(struct attachment where)
{
    return where.kind == ATTACH_TASK ? where.id : -1;
}

static int cpu_of(struct attachment where)
{
    return where.kind == ATTACH_TASK ? -1 : where.id;
}

/* The descriptor, or the code that PAPI has for errno. */
static int opened(int fd)
{
    if (fd >= 0)
        return fd;
    if (errno == EACCES || errno == EPERM)
        return PAPI_EPERM;
    return errno == ESRCH ? PAPI_ESYS : errno == ENODEV ? PAPI_ENOSUPP : PAPI_ECOUNT;
}

static int open_event(const char *native_name, struct attachment where)
{
    struct perf_event_attr attr;
    if (!event_encode(native_name, &attr))
        return PAPI_ENOEVNT;
    attr.inherit = where.kind == ATTACH_TASK;
    return opened((int)syscall(SYS_perf_event_open, &attr, task_of(where), cpu_of(where), -1,
                               PERF_FLAG_FD_CLOEXEC));
}

int direct_open_clock(struct attachment where)
{
    return opened(exec_clock_open(task_of(where), cpu_of(where)));
}

int direct_try_attachment(struct attachment where)
{
    int fd = direct_open_clock(where);
    return fd < 0 ? fd : close(fd);
}

int direct_open(struct event_set *event_set, const struct papi_event *events, int event_count,
                struct attachment where)
{
    *event_set = (struct event_set){.set = PAPI_NULL};
    struct descriptors *descriptors = &event_set->descriptors;
    for (int i = 0; i < event_count; i++) {
        if (events[i].component != CPU_COMPONENT)
            continue;
        int fd = open_event(events[i].papi_name, where);
        if (fd < 0) {
            descriptors_close(descriptors);
            return fd;
        }
        descriptors->items[descriptors->count].fd = fd;
        ioctl(fd, PERF_EVENT_IOC_ID, &descriptors->items[descriptors->count++].id);
        event_set->event_index[event_set->count++] = i;
    }
    return PAPI_OK;
}

int direct_read(const struct event_set *event_set, long long *counts)
{
    for (int i = 0; i < event_set->count; i++)
        if (read(event_set->descriptors.items[i].fd, &counts[i], sizeof *counts) != sizeof *counts)
            return PAPI_ESYS;
    return PAPI_OK;
}
