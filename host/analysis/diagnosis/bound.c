/* Whether a program is bound by memory or by computing, from the cycles in which cores stalled. */
#include "analysis/diagnosis/rules.h"
#include "base/text.h"
#include "model/roles.h"

/* Shares of the cycles. From the lower on, Intel's top-down method calls memory a bottleneck. */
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
    /* Every program stalls at times. A hypervisor that filters an event lets it count 0. */
    if (!cycles || stalls->spread.count != cycles->spread.count || stalls->figures.total == 0)
        return NAN;
    const struct quality *part = &stalls->figures.quality, *whole = &cycles->figures.quality;
    if (part->estimate || whole->estimate || !part->partial != !whole->partial)
        return NAN;
    return stalls->figures.total / cycles->figures.total;
}

static bool is_in_gpu_driver(const struct profile_node *node)
{
    static const char *const drivers[] = {"libcuda.so", "libhsa-runtime64.so",
                                          "libze_intel_gpu.so"};
    for (size_t i = 0; node && i < COUNT_OF(drivers); i++)
        if (text_starts_with(node->function->module, drivers[i]))
            return true;
    return false;
}

/* CPU time in which threads wait for a rank, a thread or a GPU, and so seldom for memory. */
static double spinning_seconds(const struct profile *profile)
{
    double seconds = 0;
    array_for_each (rank, &profile->ranks)
        seconds += rank->mpi_seconds;
    array_for_each (thread, &profile->threads)
        seconds += thread->barrier_seconds - thread->asleep_seconds;
    array_for_each (node, &profile->nodes)
        if (is_in_gpu_driver(*node) && !is_in_gpu_driver((*node)->parent))
            seconds += (*node)->total.seconds;
    return seconds;
}

/* Stalls say nothing of sleep. But one thread's sleep while another works holds nothing up. */
static bool mostly_computes(const struct summary *summary, double spinning)
{
    const struct diagnosis *diagnosis = &summary->diagnosis;
    const struct time_split *times = &diagnosis->times;
    double elapsed = diagnosis->ranks.count ? 0 : summary->seconds;
    array_for_each (rank, &diagnosis->ranks)
        elapsed += rank->seconds;
    double unqueued = fmax(time_split_sum(times) - times->asleep, elapsed) - times->queued;
    return diagnosis->has_times && times->computing - spinning >= unqueued / 2;
}

static bool may_have_spun_unseen(const struct summary *summary)
{
    const struct diagnosis *diagnosis = &summary->diagnosis;
    array_for_each (finding, &diagnosis->findings)
        if (finding->kind == FINDING_IMBALANCE || finding->kind == FINDING_SERIAL)
            return true;
    return diagnosis->ranks.count > 1 && !summary->profile.sampled;
}

void bound_judge(struct summary *summary)
{
    struct diagnosis *diagnosis = &summary->diagnosis;
    double least =
        share_of_cycles(summary, ROLE_MEMORY_STALLS) + share_of_cycles(summary, ROLE_STORE_STALLS);
    double most = least + share_of_cycles(summary, ROLE_UNCLEAR_STALLS);
    if (!isfinite(most) || most == 0 || summary->seconds < SHORTEST_RUN_SECONDS)
        return;
    double spinning = spinning_seconds(&summary->profile);
    if (!mostly_computes(summary, spinning))
        return;
    most /= 1 - spinning / (diagnosis->times.computing + diagnosis->times.kernel);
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
    } else if (most < SHARE_THAT_MATTERS && !may_have_spun_unseen(summary)) {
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
