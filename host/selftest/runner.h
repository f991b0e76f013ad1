/* Records the workload through this program's `run`, in a folder that does not outlast it. */
#pragma once

#include "analysis/summary.h"
#include "campaign/supervisor.h"
#include "helpers/workload/protocol.h"

struct selftest_runner {
    struct supervisor supervisor;
    char *folder;
    int lock;
    double iterations_per_ms; /* of the counted loop */
};

struct workload_request {
    const char *options; /* of `run`, with spaces between; NULL for a default run */
    const char *work;
    uint64_t amount;
};

struct workload_run {
    struct summary *summary;
    double answer; /* what the workload printed, or NaN */
};

/* Call selftest_runner_stop even after a failure. */
int selftest_runner_start(struct selftest_runner *runner);
void selftest_runner_stop(struct selftest_runner *runner);

/*
 * Fails with -ENOTSUP if `run` refuses the options, with -EINTR at a signal, and otherwise with
 * -EIO unless the trace is whole. Free `run`, which must be zeroed, in any case.
 */
int workload_record(struct selftest_runner *runner, struct workload_request request,
                    struct workload_run *run);
void workload_run_free(struct workload_run *run);

/*
 * Fails with -EIO if the metric is NULL or has no figure. One that is marked partial proves nothing
 * either way, and gives -ENOTSUP.
 */
int workload_check_metric(const struct metric_summary *metric);
