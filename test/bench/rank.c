/*
 * rank CPU SECONDS: one rank of a job that fills the machine. It spins on that CPU, and prints when
 * it began and ended, then each gap in which it was kept from running, in ns of CLOCK_MONOTONIC.
 */
#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

/* A reading of the clock takes tens of nanoseconds; a longer step was an interruption. */
enum { INTERRUPTION_NS = 500, MOST_GAPS = 1 << 19 };

struct span {
    uint64_t from, to;
};

static uint64_t read_clock(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void print_span(struct span span)
{
    printf("%" PRIu64 " %" PRIu64 "\n", span.from, span.to);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: rank CPU SECONDS");
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(strtoul(argv[1], NULL, 10), &own);
    /* Populated, so that a page fault of our own does not pass for a gap. */
    struct span *gaps = mmap(NULL, MOST_GAPS * sizeof *gaps, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (gaps == MAP_FAILED || sched_setaffinity(0, sizeof own, &own) < 0)
        err(1, "cannot start");

    size_t count = 0;
    struct span life = {.from = read_clock()};
    uint64_t end = life.from + (uint64_t)(strtod(argv[2], NULL) * 1e9);
    for (life.to = life.from; life.to < end && count < MOST_GAPS;) {
        struct span step = {.from = life.to, .to = read_clock()};
        if (step.to - step.from > INTERRUPTION_NS)
            gaps[count++] = step;
        life.to = step.to;
    }
    print_span(life);
    for (size_t i = 0; i < count; i++)
        print_span(gaps[i]);
    return 0;
}
