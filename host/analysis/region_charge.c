/* Charges a thread's calls to their regions, a batch at a time. */
#include <sys/param.h>

#include "analysis/region_visit.h"
#include "common/clock.h"

/* What a batch took of one curve. What lies beyond the readings is reckoned from the rest. */
struct use {
    double rise, ceded_ns;
    uint64_t ns;
};

/* `ns` that lie in one stretch with `time`, or beyond the readings. */
static void use_stretch(struct source *source, uint64_t time, uint64_t ns, struct share share,
                        struct use *use)
{
    double slope = curve_slope(&source->curve, time);
    if (isnan(slope))
        return;
    use->rise += slope * share_ns(share);
    use->ceded_ns += slope != 0 ? (double)ns - share_ns(share) : 0;
    use->ns += ns;
}

static struct use use_curve(struct visit *visit, struct source *source,
                            const struct call_node *node)
{
    const struct batch *batch = node->batch;
    struct use use = {0};
    if (batch->end < batch->until) {
        use_stretch(source, batch->begin, batch->ns, batch->shares[source->curve.series->scope],
                    &use);
        return use;
    }
    for (uint64_t begin = batch->begin, end; begin < batch->end; begin = end) {
        uint64_t next = curve_next_point(&source->curve, begin);
        end = MIN(next, batch->end);
        use_stretch(source, begin, end - begin, shares_of(source->shares, &visit->cpu, begin, end),
                    &use);
    }
    return use;
}

static void charge_use(const struct visit *visit, const struct source *source,
                       struct call_node *node, struct use use)
{
    const struct summary *summary = visit->builder->summary;
    const struct batch *batch = node->batch;
    if ((int64_t)node->calls.max_ns < summary->interval_ns &&
        region_needs_long_calls(&summary->metrics.items[source->metric])) {
        node->is_too_short |= !call_node_find_cost(node, source->metric);
        return;
    }
    struct cost *cost = call_node_cost(node, source->metric);
    double period_ns = curve_period_ns(&source->curve);
    if (source->curve.series->scope >= SCOPE_RUN && summary->interval_ns > 0 &&
        period_ns > 4 * (double)summary->interval_ns)
        cost->period_ns = fmax(cost->period_ns, period_ns);
    if (use.ns > 0) {
        cost->rate_sum += batch->weight * use.rise / (double)use.ns;
        cost->rate_weight += batch->weight;
    }
    /* The chosen region shares only with its own calls, whose shares add up again. */
    if (!(visit->walk.tree->focus && call_node_opens_focus(node))) {
        cost->ceded_ns += use.ceded_ns;
        cost->lacks_cpu_time |= use.ceded_ns > 0 && visit->cpu.points.count == 0;
    }
    cost->sampled += use.rise;
    cost->sampled_ns += use.ns;
    cost->is_known |= use.ns > 0 || batch->ns == 0;
    cost->sampled_calls += use.ns == batch->ns ? batch->calls : 0;
}

static void charge_batch(struct visit *visit, struct call_node *node)
{
    node->long_calls_ns += node->batch->long_calls_ns;
    struct source *total = NULL;
    double joules = 0;
    array_for_each (source, &visit->chosen) {
        if ((*source)->is_sum) {
            total = *source;
            continue;
        }
        struct use use = use_curve(visit, *source, node);
        joules += (*source)->curve.series->energy == ENERGY_IN_TOTAL ? use.rise : 0;
        charge_use(visit, *source, node, use);
    }
    if (total) {
        struct use use = use_curve(visit, total, node);
        use.rise = joules;
        charge_use(visit, total, node, use);
    }
}

/*
 * A tiny region has records of a burst of calls at its start, of some every second after that, and
 * of all long ones. Each short one stands for the untraced calls since the one before.
 */
static double weight_as_sample(const struct call *call)
{
    uint64_t before = call->node->last_call, ns = call->end - call->begin;
    call->node->last_call = call->begin;
    if (!call->node->summary->untraced || !before || before > call->begin || !ns || ns >= NS_PER_MS)
        return 0;
    return (double)MIN(call->begin - before, (uint64_t)TRICKLE_NS);
}

static struct batch *begin_batch(struct visit *visit, const struct call *call)
{
    struct call_node *node = call->node;
    if (node->batch) {
        charge_batch(visit, node);
    } else {
        node->batch = xcalloc(1, sizeof *node->batch);
        *array_push(&visit->batched) = node;
    }
    *node->batch = (struct batch){.begin = call->begin, .until = UINT64_MAX};
    array_for_each (source, &visit->chosen) {
        uint64_t next = curve_next_point(&(*source)->curve, call->begin);
        node->batch->until = MIN(node->batch->until, next);
    }
    return node->batch;
}

static void end_batches(struct visit *visit, struct call_node *node)
{
    if (node->batch)
        charge_batch(visit, node);
    free(node->batch);
    node->batch = NULL;
    node->last_call = 0;
}

static void fit_call(struct visit *visit, const struct call *call)
{
    array_for_each (at, &visit->chosen) {
        struct source *source = *at;
        if (source->is_sum)
            continue;
        if (!source->fit)
            source->fit = fit_new(&source->curve, visit->terms);
        fit_note(source->fit, &(struct term_call){call->node->term, call->begin, call->end,
                                                  visit->thread, source->shares, &visit->cpu});
    }
}

static void batch_call(void *context, const struct call *call)
{
    struct visit *visit = context;
    if (!call->node->in_focus)
        return;
    if (call->node->term != TERM_OUTSIDE)
        fit_call(visit, call);
    struct batch *batch = call->node->batch;
    if (!batch || call->end >= batch->until)
        batch = begin_batch(visit, call);
    uint64_t ns = call->end - call->begin;
    batch->calls++;
    batch->end = call->end;
    batch->ns += ns;
    batch->long_calls_ns += (int64_t)ns >= visit->builder->summary->interval_ns ? ns : 0;
    batch->weight += weight_as_sample(call);
    for (size_t scope = 0; scope < COUNT_OF(batch->shares); scope++)
        share_add(&batch->shares[scope],
                  shares_of(visit->shares[scope], &visit->cpu, call->begin, call->end), 1);
    if (batch->calls == call->node->calls.count) /* or thousands of one-off regions hold one each */
        end_batches(visit, call->node);
}

int visit_charge(struct visit *visit)
{
    int error = visit_walk(visit, batch_call);
    array_for_each (node, &visit->batched)
        end_batches(visit, *node);
    return error;
}
