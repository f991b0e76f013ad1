#include "campaign/runner.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "common/clock.h"
#include "common/fail.h"

/* The kernel counts CPU time in hundredths of a second, so this resolves 2% of a CPU. */
static const uint64_t LOOK_NS = 500 * NS_PER_MS;
static const uint64_t USUAL_LIMIT_NS = 600 * NS_PER_S;

/* Of all CPUs together, since the boot; NaN if unknown. */
static double busy_seconds(void)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, FIELDS };
    char text[256] = "";
    metrihost_read_text(text, sizeof text, "/proc/stat");
    if (!text_starts_with(text, "cpu "))
        return NAN;
    char *at = text + strlen("cpu ");
    double ticks = 0;
    for (int field = 0; field < FIELDS; field++) {
        double value = strtod(at, &at);
        ticks += field == IDLE || field == IOWAIT ? 0 : value;
    }
    return ticks / (double)sysconf(_SC_CLK_TCK);
}

int settle_check(const struct runner *runner)
{
    if (runner->plan->cool_celsius && isnan(machine_celsius(runner->thermometer)))
        return fail(ENOTSUP, "wait-for-cool needs the processor's temperature, which this machine "
                             "does not show; load coretemp or k10temp, or set cooldown instead");
    if (runner->plan->quiet_cpus && isnan(busy_seconds()))
        return fail(ENOTSUP, "wait-for-quiet needs /proc/stat, which cannot be read");
    return 0;
}

int settle_wait(struct runner *runner)
{
    const struct plan *plan = runner->plan;
    struct supervisor *supervisor = &runner->supervisor;
    int error = supervisor_sleep(supervisor, plan->cooldown_ns, "the cool-down");
    uint64_t deadline = clock_now() + (plan->wait_limit_ns ? plan->wait_limit_ns : USUAL_LIMIT_NS);
    while (!error && (plan->cool_celsius || plan->quiet_cpus)) {
        double celsius = machine_celsius(runner->thermometer), cpus = 0;
        bool is_hot = plan->cool_celsius && celsius > plan->cool_celsius;
        if (is_hot || plan->quiet_cpus) {
            double busy = busy_seconds();
            uint64_t begun = clock_now();
            error = supervisor_sleep(supervisor, LOOK_NS, NULL);
            cpus = (busy_seconds() - busy) / ((double)(clock_now() - begun) / NS_PER_S);
        }
        if (error || (!is_hot && cpus <= plan->quiet_cpus))
            break;
        if (clock_now() >= deadline && is_hot)
            return fail(ETIMEDOUT,
                        "the processor is still at %.0f C, and wait-for-cool is %g C; raise that, "
                        "or wait-limit",
                        celsius, plan->cool_celsius);
        if (clock_now() >= deadline)
            return fail(ETIMEDOUT,
                        "other processes still use %.0f%% of a CPU, and wait-for-quiet is %g%%; "
                        "stop them, or raise wait-limit",
                        100 * cpus, 100 * plan->quiet_cpus);
        supervisor->tell_wait(supervisor->context, is_hot ? "a cool machine" : "a quiet machine");
    }
    return error;
}
