#include "exec_clock.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int exec_clock_open(pid_t pid, int cpu)
{
    /* Left out for the sake of permission, the kernel's time is counted all the same. */
    struct perf_event_attr clock = {
        .size = sizeof clock,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .inherit = pid >= 0,
        .disabled = 1,
        .enable_on_exec = 1,
    };
    return (int)syscall(SYS_perf_event_open, &clock, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}
