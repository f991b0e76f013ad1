/*
 * witness SECONDS BUSY ASLEEP: runs that many spinning and sleeping threads, and prints its life
 * and CPU time, the share of time taken from the spinners, and its parent's peak memory so far.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A reading of the clock takes tens of nanoseconds; a longer step was an interruption. */
enum { INTERRUPTION_NS = 500, MOST_BUSY = 1024 };

static uint64_t duration;
static _Atomic uint64_t taken;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void *spin(void *unused)
{
    uint64_t lost = 0, before = read_clock(CLOCK_MONOTONIC);
    for (uint64_t end = before + duration; before < end;) {
        uint64_t now = read_clock(CLOCK_MONOTONIC);
        lost += now - before > INTERRUPTION_NS ? now - before : 0;
        before = now;
    }
    taken += lost;
    return NULL;
}

static void *doze(void *unused)
{
    pause();
    return NULL;
}

static double parent_peak_mib(void)
{
    char line[128];
    snprintf(line, sizeof line, "/proc/%d/status", getppid());
    FILE *status = fopen(line, "r");
    double kib = 0;
    while (status && fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %lf", &kib) != 1)
        continue;
    return kib / 1024;
}

int main(int argc, char **argv)
{
    uint64_t start = read_clock(CLOCK_MONOTONIC);
    int busy = argc == 4 ? atoi(argv[2]) : -1;
    if (busy < 0 || busy > MOST_BUSY)
        return 2;
    duration = (uint64_t)(atof(argv[1]) * 1e9);
    pthread_t threads[MOST_BUSY];
    for (int i = 0; i < atoi(argv[3]); i++)
        pthread_create(&threads[0], NULL, doze, NULL);
    for (int i = 1; i < busy; i++)
        pthread_create(&threads[i], NULL, spin, NULL);
    if (busy)
        spin(NULL);
    else
        usleep((useconds_t)(duration / 1000));
    for (int i = 1; i < busy; i++)
        pthread_join(threads[i], NULL);

    printf("seconds %f\ncpu %f\ntaken %f\nparent_mib %f\n",
           (double)(read_clock(CLOCK_MONOTONIC) - start) / 1e9,
           (double)read_clock(CLOCK_PROCESS_CPUTIME_ID) / 1e9,
           busy ? (double)taken / (double)duration / busy : 0, parent_peak_mib());
    return 0;
}
