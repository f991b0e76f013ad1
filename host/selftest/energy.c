/* No energy is known in advance, so each counter is held against the load or against another. */
#include <errno.h>
#include <string.h>

#include "common/fail.h"
#include "model/conditions.h"
#include "model/facts.h"
#include "selftest/checks.h"

/* RAPL advances every millisecond, and a GPU's counter every 100. */
enum { RAPL_MS = 300, GPU_MS = 3000 };

static const double LEAST_RISE = 1.05, ROUTE_TOLERANCE = 0.02, GPU_TOLERANCE = 0.1;
/* Of all CPUs: a load that sets fewer to work need not show. */
static const double LEAST_ADDED_LOAD = 0.25;

/* The mean power of the counters that one plugin read. */
static int sum_watts(const struct summary *summary, const char *plugin, double *watts)
{
    size_t counters = 0;
    *watts = 0;
    array_for_each (metric, &summary->metrics) {
        if (strcmp(metric->plugin, plugin) != 0)
            continue;
        int error = workload_check_metric(metric);
        if (error)
            return error;
        *watts += metric->figures.rate;
        counters++;
    }
    return counters ? 0 : workload_check_metric(NULL);
}

static int record_packages(struct selftest_runner *runner, const char *work,
                           struct workload_run *run, double *watts)
{
    struct workload_request request = {
        .options = "-e rapl:package", .work = work, .amount = RAPL_MS};
    int error = workload_record(runner, request, run);
    return error ? error : sum_watts(run->summary, "rapl", watts);
}

/* Fails if a load could not be expected to raise the power. */
static int check_room_for_load(const struct facts *idle)
{
    double cpus = (double)facts_number(idle, FACT_MACHINE_CPUS, 1);
    double ours = fmin((double)facts_number(idle, FACT_ALLOWED_CPU_COUNT, INT64_MAX),
                       (double)facts_number(idle, FACT_CPU_QUOTA_MILLI, INT64_MAX) / 1000);
    double busy = (double)facts_number(idle, FACT_BUSY_NS, 0) /
                  (double)facts_number(idle, FACT_WATCHED_NS, 1);
    if (ours < LEAST_ADDED_LOAD * cpus)
        return fail(ENOTSUP,
                    "a load on %g of %g CPUs does not show in the power; run this on a whole node",
                    ours, cpus);
    /* Busy cores take up the package's power limit long before all are busy. */
    if (busy > LEAST_ADDED_LOAD * cpus)
        return fail(ENOTSUP, "other programs keep %.0f%% of the CPUs busy; run this when they idle",
                    100 * busy / cpus);
    return 0;
}

int measure_energy_rise(struct selftest_runner *runner, struct known_answer *answer)
{
    CLEANUP(workload_run_free) struct workload_run idle = {0}, loaded = {0};
    double idle_watts, loaded_watts;
    int error;
    if ((error = record_packages(runner, WORK_SLEEP, &idle, &idle_watts)) ||
        (error = record_packages(runner, WORK_LOAD, &loaded, &loaded_watts)))
        return error;
    if (loaded_watts < LEAST_RISE * idle_watts &&
        (error = check_room_for_load(&idle.summary->facts)))
        return error;
    *answer = answer_at_least(LEAST_RISE * idle_watts, loaded_watts);
    return 0;
}

int measure_energy_routes(struct selftest_runner *runner, struct known_answer *answer)
{
    CLEANUP(workload_run_free) struct workload_run run = {0};
    /* Under load, since an idle package's energy is in bursts, which one route may just miss. */
    struct workload_request request = {.options = "-e rapl:package -e perf:power/energy-pkg/",
                                       .work = WORK_STACK,
                                       .amount = RAPL_MS};
    int error = workload_record(runner, request, &run);
    if (error)
        return error;
    const char *route = run.summary->energy.route;
    if (!route || strcmp(route, "powercap") != 0)
        return fail(ENOTSUP, "only perf's power PMU can be read here, and not powercap; run this "
                             "as root, after `modprobe intel_rapl_msr`");
    double powercap, pmu;
    if ((error = sum_watts(run.summary, "rapl", &powercap)) ||
        (error = sum_watts(run.summary, "perf", &pmu)))
        return error;
    *answer = answer_near(pmu, powercap, ROUTE_TOLERANCE);
    return 0;
}

static bool has_counter(const struct summary *summary, const char *gpu)
{
    AUTO_FREE char *key = xasprintf("nvml.%s.integrated", gpu);
    return !facts_text(&summary->facts, key);
}

static double deviation(const struct known_answer *answer)
{
    return fabs(answer->got / answer->expected - 1);
}

/* The answer is that of the GPU whose two figures differ most. */
int measure_gpu_energy(struct selftest_runner *runner, struct known_answer *answer)
{
    CLEANUP(workload_run_free) struct workload_run run = {0};
    struct workload_request request = {
        .options = "-e nvml:gpu,nvml:power", .work = WORK_SLEEP, .amount = GPU_MS};
    int error = workload_record(runner, request, &run);
    if (error)
        return error;
    size_t compared = 0;
    array_for_each (counter, &run.summary->metrics) {
        if (counter->kind != METRIC_COUNTER || !has_counter(run.summary, counter->definition.name))
            continue;
        AUTO_FREE char *name = xasprintf("%s/power", counter->definition.name);
        const struct metric_summary *power = summary_metric(run.summary, name);
        if ((error = workload_check_metric(counter)) || (error = workload_check_metric(power)))
            return error;
        struct known_answer of_gpu = answer_near(power->figures.mean * counter->figures.seconds,
                                                 counter->figures.total, GPU_TOLERANCE);
        if (!compared++ || deviation(&of_gpu) > deviation(answer))
            *answer = of_gpu;
    }
    return compared ? 0 : fail(ENOTSUP, "GPUs before Volta have no energy counter");
}
