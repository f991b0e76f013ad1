/* Turns what the regions were charged into their figures, with the marks that these need. */
#include "analysis/regions/costs.h"
#include "common/clock.h"

#define NEGLIGIBLE_OVERLAP 0.01
#define LOOSE_BOUND 0.2

static const char from_timeline[] = "taken from the timeline";
static const char extrapolated[] =
    "reckoned from some of its calls, because the others are not in the timeline";
static const char too_short[] =
    "its calls are shorter than the sampling interval, so the timeline cannot tell them from their "
    "surroundings; use a shorter `run -i`, or `run --region-counters` for perf and PAPI events";
static const char too_rare[] =
    "its calls are shorter than the time between two readings of some counters";
static const char too_short_for_energy[] =
    "its calls are shorter than the energy counter can resolve";
static const char loosely_bounded[] = "it may be off by over 20%: the readings are too few or too "
                                      "noisy; run for longer, or use a shorter `run -i`";
static const char cpu_share[] = "a share, by CPU time, of what overlapping threads or ranks used";
static const char equal_share[] = "an equal share of what overlapping threads or ranks used";
static const char thread_share[] = "an equal share of what overlapping threads used, busy or not; "
                                   "`run --per-thread` tells them apart";

static bool is_exact(const struct call_node *node, const struct cost *cost)
{
    return cost->exact_calls >= node->calls.count;
}

static double cost_value(const struct call_node *node, const struct cost *cost)
{
    if (is_exact(node, cost))
        return cost->exact;
    return cost->is_known ? cost->sampled + cost->extra : NAN;
}

/* Why it is a share of a timeline that other threads used meanwhile, or NULL. */
static const char *share_reason(const struct cost *cost, enum scope scope)
{
    if (cost->ceded_ns <= NEGLIGIBLE_OVERLAP * (double)cost->sampled_ns)
        return NULL;
    if (!cost->lacks_cpu_time)
        return cpu_share;
    return scope == SCOPE_RUN ? thread_share : equal_share;
}

/* What a region, or the run, used of a metric and in what time, less what its children explain. */
struct remainder {
    double value, ns;
    double untraced_ns; /* of the children */
};

static bool has_untraced(const struct call_node *node)
{
    return node->in_focus && node->summary->untraced;
}

static double unexplained_ns(const struct call_node *node, const struct cost *cost)
{
    return (double)node->calls.ns - (double)(cost ? cost->sampled_ns : 0);
}

/* Where readings or records of some calls are missing, those are taken to be like the rest. */
static void explain(struct call_node *node, size_t metric, struct remainder *remainder)
{
    struct cost *cost = call_node_find_cost(node, metric);
    bool is_untraced = has_untraced(node) && !(cost && is_exact(node, cost));
    if (is_untraced)
        remainder->untraced_ns += fmax(0, unexplained_ns(node, cost));
    if (!cost || isnan(cost_value(node, cost)))
        return;
    if (!is_untraced && cost->sampled_calls != node->calls.count && cost->sampled_ns) {
        double extra = cost->sampled * unexplained_ns(node, cost) / (double)cost->sampled_ns;
        cost->extra = fmin(extra, fmax(0, remainder->value - cost->sampled));
    }
    remainder->value -= cost_value(node, cost);
    remainder->ns -= (double)(is_untraced ? cost->sampled_ns : node->calls.ns);
}

/* A tiny region whose records cover too little of its time takes the mean rate of its parent. */
static double reckon_untraced(const struct call_node *node, const struct cost *cost,
                              double parent_rate)
{
    double rate =
        cost->rate_weight >= TRICKLE_NS ? cost->rate_sum / cost->rate_weight : parent_rate;
    return rate * fmax(0, unexplained_ns(node, cost));
}

/* The children never come to more than their parent. */
static void extrapolate_children(struct call_node *parent, size_t metric,
                                 struct remainder remainder)
{
    for (struct call_node *node = parent->first_child; node; node = node->sibling) {
        /* A shell's mark covers the roots beside it, and so takes nothing from them. */
        struct remainder apart = remainder;
        explain(node, metric, node->has_children ? &apart : &remainder);
    }
    if (remainder.untraced_ns == 0 || isnan(remainder.value))
        return;
    double room = fmax(0, remainder.value), reckoned = 0;
    double rate = room / fmax(remainder.ns, remainder.untraced_ns);
    for (struct call_node *node = parent->first_child; node; node = node->sibling)
        if (has_untraced(node))
            reckoned += reckon_untraced(node, call_node_cost(node, metric), rate);
    for (struct call_node *node = parent->first_child; node; node = node->sibling) {
        if (!has_untraced(node))
            continue;
        struct cost *cost = call_node_cost(node, metric);
        cost->extra = reckon_untraced(node, cost, rate) * (reckoned > room ? room / reckoned : 1);
        cost->is_known = true;
    }
}

static void extrapolate(const struct summary_builder *builder, struct call_node *parent)
{
    if (!parent->first_child)
        return;
    /* Outside the chosen region nothing was charged, and the run stands in for the parent. */
    double ns = parent->in_focus ? (double)parent->calls.ns : 0;
    if (!parent->in_focus)
        array_for_each (part, &builder->parts)
            ns += part->is_node ? 0 : part_seconds(builder, part) * NS_PER_S;
    for (size_t i = 0; i < builder->measured; i++) {
        const struct cost *cost = call_node_find_cost(parent, i);
        double value = builder->summary->metrics.items[i].figures.total;
        if (parent->in_focus)
            value = cost ? cost_value(parent, cost) : NAN;
        extrapolate_children(parent, i, (struct remainder){value, ns});
    }
}

/* NaN for a region that was not fitted, and for a share, which is a convention. */
static double energy_bound(const struct summary_builder *builder, const struct call_node *node,
                           const struct cost *cost)
{
    if (node->term == TERM_OUTSIDE || share_reason(cost, SCOPE_HOST))
        return NAN;
    /* A counter that moves less often than it is read books energy late, maybe always alike. */
    double step = builder->energy_step, interval = (double)builder->summary->interval_ns / NS_PER_S;
    double late = 0;
    if (step > 1.5 * interval)
        late = (double)node->calls.count * step *
               fmax(builder->summary->energy.mean_watts, builder->peak_watts);
    return cost->correction.bound + cost->extra + late;
}

static void set_energy(const struct summary_builder *builder, const struct call_node *node,
                       const struct cost *cost)
{
    struct region_summary *region = node->summary;
    region->joules = cost_value(node, cost);
    region->joules_bound =
        is_exact(node, cost) || isnan(region->joules) ? NAN : energy_bound(builder, node, cost);
    struct quality found = QUALITY_EXACT;
    if (share_reason(cost, SCOPE_HOST))
        found.estimate = share_reason(cost, SCOPE_HOST);
    else if (cost->sampled_calls != node->calls.count)
        found.estimate = extrapolated;
    else if (region->mean_seconds < (isnan(region->joules_bound) ? 2 : 1) * builder->energy_step)
        found.estimate = too_short_for_energy;
    else if (region->joules_bound > LOOSE_BOUND * region->joules)
        found.estimate = loosely_bounded;
    quality_add(&found, &builder->summary->energy.quality);
    found.missed = 0;
    region->energy_quality = found;
}

static bool has_long_calls(const struct summary *summary, const struct call_node *node)
{
    return node->summary->mean_seconds * NS_PER_S >= (double)summary->interval_ns ||
           2 * node->long_calls_ns >= node->calls.ns;
}

/* The same for a timeline that has a longer interval of its own. */
static bool spans_readings(const struct call_node *node, const struct cost *cost)
{
    const struct calls *calls = &node->calls;
    double typical_ns = 2 * calls->max_ns >= calls->ns ? (double)calls->max_ns
                                                       : node->summary->mean_seconds * NS_PER_S;
    return typical_ns >= 0.9 * cost->period_ns;
}

static struct figures figures_of(const struct summary *summary, const struct call_node *node,
                                 const struct cost *cost)
{
    const struct metric_summary *metric = &summary->metrics.items[cost->metric];
    struct figures figures = figures_unknown();
    figures.total = cost_value(node, cost);
    if (is_exact(node, cost))
        figures.quality.estimate = metric->figures.quality.estimate;
    else if (!has_long_calls(summary, node) && region_needs_long_calls(metric))
        figures.quality.invalid = too_short;
    else if (!spans_readings(node, cost) && region_needs_long_calls(metric))
        figures.quality.invalid = too_rare;
    else if (share_reason(cost, metric->scope))
        figures.quality.estimate = share_reason(cost, metric->scope);
    else
        figures.quality.estimate =
            cost->sampled_calls == node->calls.count ? from_timeline : extrapolated;
    if (figures.quality.invalid)
        figures.total = NAN;
    return figures;
}

static void list_costs(const struct summary_builder *builder, const struct call_node *node)
{
    const struct summary *summary = builder->summary;
    struct region_summary *region = node->summary;
    region->energy_quality.invalid = summary->energy.quality.invalid;
    region->unknown = node->is_too_short ? too_short : NULL;
    AUTO_FREE struct figures *figures = derive_blank_figures(builder);
    array_for_each (cost, &node->costs) {
        const struct metric_summary *metric = &summary->metrics.items[cost->metric];
        if (metric->figures.quality.invalid || metric->kind != METRIC_COUNTER)
            continue;
        figures[cost->metric] = figures_of(summary, node, cost);
        if (figures[cost->metric].quality.invalid)
            region->unknown = figures[cost->metric].quality.invalid;
        if (metric->energy == ENERGY_TOTAL)
            set_energy(builder, node, cost);
    }
    derive_figures(builder, figures, region->elapsed_seconds);
    for (size_t i = 0; i < summary->metrics.count; i++)
        if (!isnan(figures[i].total))
            *array_push(&region->metrics) =
                (struct region_metric){i, figures[i].total, figures[i].quality.estimate};
}

void region_costs_list(struct summary_builder *builder)
{
    for (struct call_node *node = &builder->tree->top; node; node = call_tree_next(node)) {
        extrapolate(builder, node);
        if (node->summary && node->is_shown)
            list_costs(builder, node);
    }
}
