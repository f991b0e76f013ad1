/*
 * inheritance EVENTS: prints the microseconds that a thread's start and end take while it inherits
 * so many events of other CPUs. A tool opens some on each CPU, so this stands in for a large node.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 1000 };

static void *do_nothing(void *unused)
{
    return NULL;
}

static double microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* Returns another CPU. */
static int stay_on_this_cpu(void)
{
    int cpu = sched_getcpu();
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
    return cpu ? 0 : 1;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: inheritance EVENTS");
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .exclude_kernel = 1,
                                   .inherit = 1};
    int other_cpu = stay_on_this_cpu();
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        if (syscall(SYS_perf_event_open, &attr, 0, other_cpu, -1, 0) < 0)
            err(1, "perf_event_open");

    double start = microseconds();
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
            errx(1, "cannot run a thread");
    }
    printf("%f\n", (microseconds() - start) / THREADS);
    return 0;
}
