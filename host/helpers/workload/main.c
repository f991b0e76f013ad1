/* Work whose counts are known. See protocol.h. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/macros.h"
#include "helpers/workload/protocol.h"

#define SAMPLED __attribute__((noinline, visibility("default")))

enum {
    ITERATIONS_BETWEEN_LOOKS = 100000, /* at a clock */
    PAGES_AT_ONCE = 64,
    THREAD_MS = 40,
    THREAD_FAULTS = 2000,
    SETTLE_MS = 100,
    MOST_CPUS = 16384,
};

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) < 0)
        err(EXIT_FAILURE, "clock_gettime");
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static void answer(uint64_t number)
{
    printf("%" PRIu64 "\n", number);
}

/* Each addition waits for the last, so the pace hardly depends on what the core's sibling does. */
static inline __attribute__((always_inline)) void counted_loop(uint64_t iterations)
{
    double sum = 0, step = 1;
#if defined(__x86_64__)
    __asm__ volatile("1: addsd %[step], %[sum]\n"
                     "   addsd %[step], %[sum]\n"
                     "   addsd %[step], %[sum]\n"
                     "   dec %[left]\n"
                     "   jnz 1b"
                     : [sum] "+&x"(sum), [left] "+r"(iterations)
                     : [step] "x"(step)
                     : "cc");
#elif defined(__aarch64__)
    __asm__ volatile("1: fadd %d[sum], %d[sum], %d[step]\n"
                     "   fadd %d[sum], %d[sum], %d[step]\n"
                     "   fadd %d[sum], %d[sum], %d[step]\n"
                     "   subs %[left], %[left], #1\n"
                     "   b.ne 1b"
                     : [sum] "+&w"(sum), [left] "+r"(iterations)
                     : [step] "w"(step)
                     : "cc");
#else
    for (volatile double kept = sum; iterations; iterations--)
        kept += step;
#endif
}

SAMPLED void workload_innermost(clockid_t clock, uint64_t ms);
SAMPLED void workload_descend(unsigned depth, uint64_t ms);

void workload_innermost(clockid_t clock, uint64_t ms)
{
    for (uint64_t end = read_clock(clock) + ms * NS_PER_MS; read_clock(clock) < end;)
        counted_loop(ITERATIONS_BETWEEN_LOOKS);
}

void workload_descend(unsigned depth, uint64_t ms)
{
    /* The compiler can neither inline nor clone what is called through these. */
    void (*volatile descend)(unsigned, uint64_t) = workload_descend;
    void (*volatile innermost)(clockid_t, uint64_t) = workload_innermost;
    if (depth > 1)
        descend(depth - 1, ms);
    else
        innermost(CLOCK_THREAD_CPUTIME_ID, ms);
    __asm__ volatile(""); /* a tail call would leave no frame */
}

static void loop(uint64_t iterations)
{
    uint64_t began = read_clock(CLOCK_THREAD_CPUTIME_ID);
    counted_loop(iterations);
    answer(read_clock(CLOCK_THREAD_CPUTIME_ID) - began);
}

static void stack(uint64_t ms)
{
    void (*volatile descend)(unsigned, uint64_t) = workload_descend;
    descend(STACK_DEPTH, ms);
}

static char *map_small_pages(size_t size)
{
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    madvise(pages, size, MADV_NOHUGEPAGE); /* fails only where there are no huge pages */
    return pages;
}

static void faults(uint64_t count)
{
    size_t page = (size_t)getpagesize();
    char *pages = map_small_pages(PAGES_AT_ONCE * page);
    for (uint64_t i = 0; i < count; i++) {
        if (i % PAGES_AT_ONCE == 0 && madvise(pages, PAGES_AT_ONCE * page, MADV_DONTNEED) < 0)
            err(EXIT_FAILURE, "madvise");
        ((volatile char *)pages)[i % PAGES_AT_ONCE * page] = 1;
    }
}

static void memory(uint64_t bytes)
{
    volatile char *pages = map_small_pages(bytes);
    for (size_t at = 0; at < bytes; at += (size_t)getpagesize())
        pages[at] = 1;
}

static void copy(uint64_t blocks)
{
    char block[COPY_BLOCK_BYTES];
    int from = open("/dev/zero", O_RDONLY), to = open("/dev/null", O_WRONLY);
    for (uint64_t i = 0; i < blocks; i++)
        if (read(from, block, sizeof block) != sizeof block ||
            write(to, block, sizeof block) != sizeof block ||
            write(to, block, sizeof block) != sizeof block)
            err(EXIT_FAILURE, "cannot copy /dev/zero to /dev/null");
}

/* Each thread gets `amount` in a variable of its own. Returns the sum of what they leave there. */
static uint64_t run_threads(uint64_t count, void *(*run)(void *variable), uint64_t amount)
{
    struct {
        pthread_t id;
        uint64_t variable;
    } *threads = calloc(count, sizeof *threads);
    if (!threads)
        err(EXIT_FAILURE, "calloc");
    for (uint64_t i = 0; i < count; i++) {
        threads[i].variable = amount;
        if ((errno = pthread_create(&threads[i].id, NULL, run, &threads[i].variable)))
            err(EXIT_FAILURE, "cannot start a thread");
    }
    uint64_t sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        pthread_join(threads[i].id, NULL);
        sum += threads[i].variable;
    }
    free(threads);
    return sum;
}

static uint64_t ns_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static void *compute_in_thread(void *variable)
{
    uint64_t *ms_then_ns = variable;
    struct rusage usage;
    workload_innermost(CLOCK_THREAD_CPUTIME_ID, *ms_then_ns);
    getrusage(RUSAGE_THREAD, &usage);
    *ms_then_ns = ns_of(usage.ru_utime) + ns_of(usage.ru_stime);
    return NULL;
}

static void *fault_in_thread(void *variable)
{
    uint64_t *count = variable;
    struct rusage usage;
    faults(*count);
    usleep(THREAD_MS * 1000); /* long enough to get a timeline */
    getrusage(RUSAGE_THREAD, &usage);
    *count = (uint64_t)(usage.ru_minflt + usage.ru_majflt);
    return NULL;
}

static void thread_time(uint64_t threads)
{
    answer(run_threads(threads, compute_in_thread, THREAD_MS));
}

static void thread_faults(uint64_t threads)
{
    answer(run_threads(threads, fault_in_thread, THREAD_FAULTS));
}

static void *compute_until(void *end)
{
    while (read_clock(CLOCK_MONOTONIC) < *(uint64_t *)end)
        counted_loop(ITERATIONS_BETWEEN_LOOKS);
    return NULL;
}

static void load(uint64_t ms)
{
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed) < 0)
        err(EXIT_FAILURE, "sched_getaffinity");
    run_threads((uint64_t)CPU_COUNT_S(sizeof allowed, allowed), compute_until,
                read_clock(CLOCK_MONOTONIC) + ms * NS_PER_MS);
}

static void sleep_for(uint64_t ms)
{
    usleep((useconds_t)(ms * 1000));
}

static void watch_parent(uint64_t ms)
{
    clockid_t parent;
    if ((errno = clock_getcpuclockid(getppid(), &parent)))
        err(EXIT_FAILURE, "clock_getcpuclockid");
    sleep_for(SETTLE_MS); /* the parent's start is no part of its sampling */
    uint64_t began = read_clock(CLOCK_MONOTONIC), used = read_clock(parent);
    workload_innermost(CLOCK_MONOTONIC, ms);
    used = read_clock(parent) - used;
    answer(used * 1000000 / (read_clock(CLOCK_MONOTONIC) - began));
}

static void read_proc(uint64_t times)
{
    uint64_t began = read_clock(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t i = 0; i < times; i++) {
        char text[1024];
        int fd = open("/proc/self/stat", O_RDONLY);
        if (fd < 0 || read(fd, text, sizeof text) < 0)
            err(EXIT_FAILURE, "/proc/self/stat");
        close(fd);
    }
    answer((read_clock(CLOCK_THREAD_CPUTIME_ID) - began) / MAX(times, 1));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(uint64_t amount);
    } works[] = {
        {WORK_LOOP, loop},
        {WORK_FAULTS, faults},
        {WORK_COPY, copy},
        {WORK_MEMORY, memory},
        {WORK_THREAD_TIME, thread_time},
        {WORK_THREAD_FAULTS, thread_faults},
        {WORK_STACK, stack},
        {WORK_SLEEP, sleep_for},
        {WORK_LOAD, load},
        {WORK_WATCH_PARENT, watch_parent},
        {WORK_READ_PROC, read_proc},
    };
    uint64_t amount = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    for (size_t i = 0; amount && i < COUNT_OF(works); i++)
        if (strcmp(argv[1], works[i].name) == 0) {
            works[i].run(amount);
            return EXIT_SUCCESS;
        }
    errx(EXIT_FAILURE, "this program is for `metrihost selftest`");
}
