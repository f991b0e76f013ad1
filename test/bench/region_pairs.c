/*
 * region_pairs NAMES THREADS: prints the CPU nanoseconds of two clock readings, and of a begin and
 * end by name and by handle. They take turns, in batches, and each figure is a median.
 */
#include <metrihost/region.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PAIRS = 200000, BATCHES = 31, MOST_NAMES = 50000, MOST_THREADS = 16 };
enum { CLOCKS, BY_NAME, BY_HANDLE, WAYS };

static size_t name_count;
static char names[MOST_NAMES][16];
static metrihost_handle handles[MOST_NAMES];
static double costs[MOST_THREADS][WAYS][BATCHES];

static double cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double time_batch(int way)
{
    struct timespec time;
    double start = cpu_ns();
    for (size_t i = 0, at = 0; i < PAIRS; i++, at = at + 1 < name_count ? at + 1 : 0) {
        if (way == CLOCKS) {
            clock_gettime(CLOCK_MONOTONIC, &time);
            clock_gettime(CLOCK_MONOTONIC, &time);
        } else if (way == BY_NAME) {
            metrihost_begin(names[at]);
            metrihost_end(names[at]);
        } else {
            metrihost_begin_handle(handles[at]);
            metrihost_end_handle(handles[at]);
        }
    }
    return (cpu_ns() - start) / PAIRS;
}

static void *work(void *own_costs)
{
    double(*cost)[BATCHES] = own_costs;
    METRIHOST_FUNCTION();
    for (int batch = 0; batch < BATCHES; batch++)
        for (int way = 0; way < WAYS; way++)
            cost[way][batch] = time_batch(way);
    return NULL;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    name_count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    size_t thread_count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (name_count - 1 >= MOST_NAMES || thread_count - 1 >= MOST_THREADS)
        return 2;
    for (size_t i = 0; i < name_count; i++) {
        snprintf(names[i], sizeof names[i], "kernel_%05hu", (unsigned short)i);
        handles[i] = metrihost_handle_for(names[i]);
    }
    pthread_t threads[MOST_THREADS];
    for (size_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, costs[i]);
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    for (int way = 0; way < WAYS; way++) {
        double sum = 0;
        for (size_t i = 0; i < thread_count; i++) {
            qsort(costs[i][way], BATCHES, sizeof(double), ascending);
            sum += costs[i][way][BATCHES / 2];
        }
        printf("%.2f\n", sum / (double)thread_count);
    }
    return 0;
}
