/* Keeps and orders the findings, and has the rules for those that cost no time. */
#include <stdlib.h>

#include "analysis/diagnosis/rules.h"
#include "base/quantity.h"
#include "model/conditions.h"

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[] = {
        [FINDING_CPU_STARVED] = "cpu-starved",
        [FINDING_SHARED_CPU] = "shared-cpu",
        [FINDING_OVERSUBSCRIBED] = "oversubscribed",
        [FINDING_IO_WAIT] = "io-wait",
        [FINDING_PAGING] = "paging",
        [FINDING_SERIAL] = "serial",
        [FINDING_IMBALANCE] = "imbalance",
        [FINDING_BUSY_MACHINE] = "busy-machine",
        [FINDING_OUTLIVED] = "outlived",
    };
    return names[kind];
}

void finding_add(struct summary *summary, enum finding_kind kind, double seconds,
                 const char *format, ...)
{
    bool costs_time = kind != FINDING_BUSY_MACHINE && kind != FINDING_OUTLIVED;
    if (costs_time && !(seconds >= LEAST_SHARE_AT_STAKE * summary->seconds))
        return;
    struct run_finding *finding = NULL;
    array_for_each (known, &summary->diagnosis.findings)
        if (known->kind == kind)
            finding = known;
    if (finding && finding->seconds >= seconds)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (!finding)
        finding = array_push(&summary->diagnosis.findings);
    *finding = (struct run_finding){kind, texts_keep(&summary->texts, text), seconds};
}

bool neighbours_matter(double own, double others, double seconds)
{
    return others >= own / 3 && others >= seconds / 4;
}

/* Energy counters see the whole machine, so a neighbour's work is in the total. */
static void find_neighbours(struct summary *summary, const struct node_load *nodes, size_t count)
{
    double own = 0, others = 0;
    for (const struct node_load *node = nodes; node < nodes + count; node++) {
        double rest = fact_seconds(node->facts, FACT_BUSY_NS) - node->cpu - node->recorders;
        own += node->cpu;
        others += rest < 0 ? 0 : rest;
    }
    summary->diagnosis.own_cpu_seconds = own;
    summary->diagnosis.other_cpu_seconds = others;
    if (!summary->energy.valid || !(own + others > 0))
        return;
    summary->diagnosis.own_joules = summary->energy.joules * own / (own + others);
    if (neighbours_matter(own, others, summary->seconds * (double)count))
        finding_add(summary, FINDING_BUSY_MACHINE, 0,
                    "Other processes used %.1f CPUs meanwhile, and their energy is in the total. "
                    "By CPU time, about %s of it is this run's. Measure on a quiet machine.",
                    others / summary->seconds,
                    quantity_of(summary->diagnosis.own_joules, "J").text);
}

static void find_survivors(struct summary *summary)
{
    const struct task_process *busiest = NULL;
    size_t count = 0;
    array_for_each (listed, &summary->tasks.processes) {
        const struct task_process *process = &listed->process;
        count += process->outlived;
        if (process->outlived && (!busiest || process->cpu_ns > busiest->cpu_ns))
            busiest = process;
    }
    if (!busiest)
        return;
    AUTO_FREE char *who = count == 1 ? xstrdup("was") : xasprintf("and %zu more were", count - 1);
    finding_add(summary, FINDING_OUTLIVED, 0,
                "%s (pid %d) %s still running when the command ended. What came after that is not "
                "measured. To include it, end the command with `wait`.",
                busiest->name, busiest->pid, who);
}

static int by_cost(const void *left, const void *right)
{
    const struct run_finding *a = left, *b = right;
    if (a->seconds != b->seconds)
        return a->seconds < b->seconds ? 1 : -1;
    return (int)a->kind - (int)b->kind;
}

void findings_list(struct summary *summary, const struct node_load *nodes, size_t node_count)
{
    struct diagnosis *diagnosis = &summary->diagnosis;
    if (summary->seconds >= SHORTEST_RUN_SECONDS) {
        for (size_t i = 0; i < node_count; i++) {
            find_cpu_waits(summary, &nodes[i]);
            find_stalls(summary, &nodes[i]);
            find_serial_build(summary, &nodes[i]);
        }
        find_imbalance(summary);
        find_serial_processes(summary);
        find_neighbours(summary, nodes, node_count);
    }
    find_survivors(summary);
    array_sort(&diagnosis->findings, by_cost);
    if (diagnosis->findings.count > MOST_FINDINGS)
        diagnosis->findings.count = MOST_FINDINGS;
}
