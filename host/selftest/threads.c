/* The sum over threads that have ended, against what each had from getrusage just before. */
#include <errno.h>

#include "common/fail.h"
#include "model/conditions.h"
#include "model/facts.h"
#include "selftest/checks.h"

enum { THREADS = 3 };

/* A thread goes on a little after its getrusage. */
static const double TIME_TOLERANCE = 0.05, FAULT_TOLERANCE = 0.01;

/* Of the run's one metric, without the first thread, which only starts the others. */
static int sum_threads(struct selftest_runner *runner, const char *options, const char *work,
                       struct workload_run *run, double *sum)
{
    struct workload_request request = {.options = options, .work = work, .amount = THREADS};
    int error = workload_record(runner, request, run);
    if (error || (error = run->summary->metrics.count ? 0 : workload_check_metric(NULL)))
        return error;
    size_t found = 0;
    *sum = 0;
    array_for_each (thread, &run->summary->threads) {
        const struct thread_metric *metric = summary_thread_metric(thread, 0);
        if (thread->tid == thread->pid || !metric)
            continue;
        if (metric->figures.quality.partial)
            return fail(
                ENOTSUP,
                "threads have only partial totals here, as on most kernels from 5.13 to 6.18: %s",
                metric->figures.quality.partial);
        *sum += metric->figures.total;
        found++;
    }
    return found == THREADS ? 0 : fail(EIO, "%zu of %d threads have a total", found, THREADS);
}

int measure_thread_time(struct selftest_runner *runner, struct known_answer *answer)
{
    CLEANUP(workload_run_free) struct workload_run run = {0};
    double sum;
    int error =
        sum_threads(runner, "--per-thread -e perf:task-clock", WORK_THREAD_TIME, &run, &sum);
    if (error)
        return error;
    *answer = answer_near(run.answer / 1e9, sum, TIME_TOLERANCE);
    /* task-clock goes on while a hypervisor has taken the CPU away, and rusage does not. */
    answer->most += (double)facts_number(&run.summary->facts, FACT_STEAL_NS, 0) / 1e9;
    return 0;
}

int measure_thread_faults(struct selftest_runner *runner, struct known_answer *answer)
{
    CLEANUP(workload_run_free) struct workload_run run = {0};
    double sum;
    int error =
        sum_threads(runner, "--per-thread -e perf:page-faults:u", WORK_THREAD_FAULTS, &run, &sum);
    if (error)
        return error;
    *answer = answer_near(run.answer, sum, FAULT_TOLERANCE);
    return 0;
}
