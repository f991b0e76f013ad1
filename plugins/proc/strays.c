#include "strays.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int strays_watch(pid_t command)
{
    /* Left out for the sake of permission, the kernel's time is counted all the same. */
    struct perf_event_attr clock = {
        .size = sizeof clock,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .exclude_kernel = 1,
        .inherit = 1,
        .disabled = 1,
        .enable_on_exec = 1,
    };
    return (int)syscall(SYS_perf_event_open, &clock, command, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool strays_ran(int counter, uint64_t cpu_ns)
{
    /* Wide, since this clock alone runs on in interrupts and while a hypervisor has the CPU. */
    enum { MARGIN_PARTS = 10, MARGIN_NS = 20000000 };
    uint64_t seen_ns;
    return read(counter, &seen_ns, sizeof seen_ns) == sizeof seen_ns &&
           seen_ns > cpu_ns + cpu_ns / MARGIN_PARTS + MARGIN_NS;
}
