/* Whether a program is bound by memory or by computing, from the cycles in which cores stalled. */
#include "analysis/diagnosis/rules.h"
#include "model/roles.h"

/* Shares of the cycles. From the lower one on, Intel's top-down method calls memory a bottleneck.
 */
#define SHARE_THAT_MATTERS 0.2
#define SHARE_THAT_DOMINATES 0.4

const char *bound_kind_name(enum bound_kind kind)
{
    static const char *const names[] = {
        [BOUND_BY_MEMORY] = "memory",
        [BOUND_BY_BOTH] = "both",
        [BOUND_BY_COMPUTING] = "computing",
    };
    return names[kind];
}

/* 0 if this CPU has no such event. NaN unless it was counted whenever the cycles were. */
static double share_of_cycles(const struct summary *summary, const char *role)
{
    const struct metric_summary *cycles = summary_role(summary, FACT_STALLS_AMONG);
    const struct metric_summary *stalls = summary_role(summary, role);
    if (!stalls)
        return 0;
    if (!cycles || stalls->spread.count != cycles->spread.count)
        return NAN;
    const struct quality *part = &stalls->figures.quality, *whole = &cycles->figures.quality;
    if (part->estimate || whole->estimate || !part->partial != !whole->partial)
        return NAN;
    return stalls->figures.total / cycles->figures.total;
}

/*
 * Stalls say nothing of sleep, and a rank that waits for another spins without them. A thread's
 * sleep while another works, as in a pipeline, holds nothing up.
 */
static bool mostly_computes(const struct summary *summary)
{
    const struct diagnosis *diagnosis = &summary->diagnosis;
    const struct time_split *times = &diagnosis->times;
    double computing = times->computing;
    double elapsed = diagnosis->ranks.count ? 0 : summary->seconds;
    array_for_each (rank, &diagnosis->ranks) {
        computing -= fmax(rank->mpi_seconds, 0);
        elapsed += rank->seconds;
    }
    double unqueued = fmax(time_split_sum(times) - times->asleep, elapsed) - times->queued;
    return diagnosis->has_times && computing >= unqueued / 2;
}

static bool may_have_spun(const struct diagnosis *diagnosis)
{
    array_for_each (finding, &diagnosis->findings)
        if (finding->kind == FINDING_IMBALANCE || finding->kind == FINDING_SERIAL)
            return true;
    return false;
}

void bound_judge(struct summary *summary)
{
    struct diagnosis *diagnosis = &summary->diagnosis;
    double least =
        share_of_cycles(summary, ROLE_MEMORY_STALLS) + share_of_cycles(summary, ROLE_STORE_STALLS);
    double most = least + share_of_cycles(summary, ROLE_UNCLEAR_STALLS);
    /* Every program stalls at times. A hypervisor that filters an event lets it count 0. */
    if (!isfinite(most) || most == 0 || summary->seconds < SHORTEST_RUN_SECONDS ||
        !mostly_computes(summary))
        return;
    struct bound bound = {.least_share = fmin(least, 1), .most_share = fmin(most, 1)};
    if (least >= SHARE_THAT_DOMINATES) {
        bound.kind = BOUND_BY_MEMORY;
        bound.text = texts_format(
            &summary->texts, "Bound by memory: the cores waited for it in %.0f%% of their cycles.",
            100 * bound.least_share);
    } else if (least >= SHARE_THAT_MATTERS) {
        bound.kind = BOUND_BY_BOTH;
        bound.text = texts_format(
            &summary->texts,
            "Bound partly by memory: the cores waited for it in %.0f%% of their cycles.",
            100 * bound.least_share);
    } else if (most < SHARE_THAT_MATTERS && !may_have_spun(diagnosis)) {
        bound.kind = BOUND_BY_COMPUTING;
        bound.text = texts_format(
            &summary->texts,
            "Bound by computing: the cores waited for memory in under %.0f%% of their cycles.",
            floor(100 * bound.most_share) + 1);
    } else {
        return;
    }
    diagnosis->bound = bound;
}
