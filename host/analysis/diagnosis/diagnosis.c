/* The split of a run's time, and the load of each node, to which the rules are applied. */
#include <stdlib.h>

#include "analysis/diagnosis/rules.h"
#include "analysis/summary_builder.h"
#include "common/clock.h"
#include "model/roles.h"

const struct metric_summary *summary_role(const struct summary *summary, const char *role)
{
    const char *name = facts_text(&summary->facts, role);
    return name ? summary_metric(summary, name) : NULL;
}

double summary_role_total(const struct summary *summary, const char *role)
{
    const struct metric_summary *metric = summary_role(summary, role);
    return metric ? metric->figures.total : NAN;
}

static double known_seconds(int64_t ns)
{
    return ns < 0 ? NAN : (double)ns / NS_PER_S;
}

double fact_seconds(const struct facts *facts, const char *key)
{
    return known_seconds(facts_number(facts, key, -1));
}

double time_split_sum(const struct time_split *split)
{
    return fmax(split->computing, 0) + fmax(split->kernel, 0) + fmax(split->queued, 0) +
           fmax(split->blocked, 0) + fmax(split->asleep, 0);
}

struct time_split thread_time_split(const struct task_thread *thread)
{
    const struct task_times *times = &thread->times;
    struct time_split split = {
        .computing = known_seconds(times->user < 0 ? times->cpu : times->user),
        .kernel = known_seconds(times->system),
        .queued = known_seconds(times->queue),
        .blocked = known_seconds(times->blocked),
    };
    double life = known_seconds((int64_t)(thread->seen - thread->start));
    split.asleep = fmax(life - time_split_sum(&split), 0);
    return split;
}

bool thread_is_busy(const struct task_thread *thread, double seconds)
{
    struct time_split split = thread_time_split(thread);
    return time_split_sum(&split) - split.asleep >= seconds / 5;
}

/* An idle pool's sleep says nothing of the program, so only that of busy threads counts. */
static void split_time(struct summary *summary)
{
    struct diagnosis *diagnosis = &summary->diagnosis;
    struct time_split split = {
        .computing = summary_role_total(summary, ROLE_USER_TIME),
        .kernel = summary_role_total(summary, ROLE_SYSTEM_TIME),
        .queued = summary_role_total(summary, ROLE_QUEUE_TIME),
        .blocked = summary->tasks.threads.count ? 0 : NAN,
    };
    double busy_asleep = 0;
    array_for_each (listed, &summary->tasks.threads) {
        struct time_split of_thread = thread_time_split(&listed->thread);
        split.blocked += fmax(of_thread.blocked, 0);
        if (thread_is_busy(&listed->thread, summary->seconds))
            busy_asleep += of_thread.asleep;
    }
    double elapsed = diagnosis->ranks.count ? 0 : summary->seconds;
    array_for_each (rank, &diagnosis->ranks)
        elapsed += rank->seconds;
    split.asleep = fmax(busy_asleep, elapsed - time_split_sum(&split));
    diagnosis->times = split;
    diagnosis->has_times = split.computing + split.kernel + split.queued >= 0;
}

static struct node_load load_of(const struct summary_builder *builder, const struct part_list *host)
{
    struct node_load node = {.host = host->items[0]->host};
    array_for_each (part, host) {
        const struct facts *facts = &builder->trace->runs.items[(*part)->run]->facts;
        node.recorders += fmax(fact_seconds(facts, FACT_OWN_CPU_NS), 0);
        if ((*part)->is_node)
            continue;
        node.facts = facts;
        node.cpu += (*part)->cpu_seconds;
        node.queue += (*part)->queue_seconds;
    }
    return node;
}

void diagnosis_finish(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    summary->diagnosis.own_joules = NAN;
    summary->diagnosis.own_cpu_seconds = summary->diagnosis.other_cpu_seconds = NAN;
    ranks_finish(builder);
    if (summary->windowed || summary->foreign)
        return;
    split_time(summary);

    ARRAY(struct node_load) nodes = {0};
    array_for_each (host, &builder->hosts) {
        struct node_load node = load_of(builder, host);
        if (node.facts)
            *array_push(&nodes) = node;
    }
    findings_list(summary, nodes.items, nodes.count);
    free(nodes.items);
    bound_judge(summary);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    free(diagnosis->ranks.items);
    free(diagnosis->findings.items);
}
