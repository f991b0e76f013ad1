#include "direct.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <perfmon/perf_event.h>

#include "../counting/exec_clock.h"

static pid_t task_of(struct scope scope)
{
    return scope.kind == SCOPE_TASK ? scope.id : -1;
}

static int cpu_of(struct scope scope)
{
    return scope.kind == SCOPE_TASK ? -1 : scope.id;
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

static int open_event(const char *native_name, struct scope scope)
{
    struct perf_event_attr attr;
    if (!event_encode(native_name, &attr))
        return PAPI_ENOEVNT;
    attr.inherit = scope.kind == SCOPE_TASK;
    return opened((int)syscall(SYS_perf_event_open, &attr, task_of(scope), cpu_of(scope), -1,
                               PERF_FLAG_FD_CLOEXEC));
}

int direct_open_clock(struct scope scope)
{
    return opened(exec_clock_open(task_of(scope), cpu_of(scope)));
}

int direct_try_scope(struct scope scope)
{
    int fd = direct_open_clock(scope);
    return fd < 0 ? fd : close(fd);
}

int direct_open(struct counters *counters, const struct event *events, int event_count,
                struct scope scope)
{
    *counters = (struct counters){.set = PAPI_NULL};
    struct descriptors *descriptors = &counters->descriptors;
    for (int i = 0; i < event_count; i++) {
        if (events[i].component != CPU_COMPONENT)
            continue;
        int fd = open_event(events[i].papi_name, scope);
        if (fd < 0) {
            descriptors_close(descriptors);
            return fd;
        }
        descriptors->items[descriptors->count].fd = fd;
        ioctl(fd, PERF_EVENT_IOC_ID, &descriptors->items[descriptors->count++].id);
        counters->event_index[counters->count++] = i;
    }
    return PAPI_OK;
}

int direct_read(const struct counters *counters, long long *counts)
{
    for (int i = 0; i < counters->count; i++)
        if (read(counters->descriptors.items[i].fd, &counts[i], sizeof *counts) != sizeof *counts)
            return PAPI_ESYS;
    return PAPI_OK;
}
