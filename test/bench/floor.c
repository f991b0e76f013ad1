/*
 * floor PERIOD_NS COMMAND...: the least that a sampler outside the kernel can cost. It sleeps and
 * reads one group of the four bench events, stores nothing, and prints how many ticks it took. Its
 * deadlines are the same in every process, and ride on the kernel's tick where the period allows.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t ended;

static void note_end(int number)
{
    ended = 1;
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static int open_group(pid_t pid)
{
    static const int events[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                                 PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS};
    int leader = -1;
    for (size_t i = 0; i < sizeof events / sizeof *events; i++) {
        struct perf_event_attr attributes = {
            .type = PERF_TYPE_SOFTWARE,
            .size = sizeof attributes,
            .config = events[i],
            .read_format = PERF_FORMAT_GROUP,
            .disabled = i == 0,
            .enable_on_exec = i == 0,
            .inherit = 1,
        };
        int fd = (int)syscall(SYS_perf_event_open, &attributes, pid, -1, leader, 0);
        if (fd < 0)
            err(1, "perf_event_open");
        leader = i == 0 ? fd : leader;
    }
    return leader;
}

int main(int argc, char **argv)
{
    int gate[2];
    if (argc < 3 || pipe(gate) < 0)
        return 2;
    signal(SIGCHLD, note_end);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        if (read(gate[0], gate, 1) == 0)
            execvp(argv[2], argv + 2);
        _exit(127);
    }
    int group = open_group(child);
    uint64_t period = strtoull(argv[1], NULL, 10), ticks = 0, values[5];
    struct timespec kernel_tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &kernel_tick);
    prctl(PR_SET_TIMERSLACK, period >= 2 * (uint64_t)kernel_tick.tv_nsec ? kernel_tick.tv_nsec : 1);
    close(gate[1]);

    for (uint64_t deadline = (now() / period + 1) * period; !ended;) {
        struct timespec until = {(time_t)(deadline / 1000000000), (long)(deadline % 1000000000)};
        if (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) != 0)
            continue;
        deadline += ((now() - deadline) / period + 1) * period;
        ticks += read(group, values, sizeof values) > 0;
    }
    wait(NULL);
    printf("ticks %llu\n", (unsigned long long)ticks);
    return 0;
}
