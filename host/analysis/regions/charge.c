/* Charges a thread's calls to their regions, a batch at a time. */
#include <sys/param.h>

#include "analysis/regions/costs.h"
#include "common/clock.h"

/* What a batch took of one curve. What lies beyond the readings is reckoned from the rest. */
struct use {
    double rise, ceded_ns;
    uint64_t ns;
};

/* `ns` that lie in one stretch with `time`, or beyond the readings. */
static void use_stretch(struct cost_curve *counter, uint64_t time, uint64_t ns, struct share share,
                        struct use *use)
{
    double slope = curve_slope(&counter->curve, time);
    if (isnan(slope))
        return;
    use->rise += slope * share_ns(share);
    use->ceded_ns += slope != 0 ? (double)ns - share_ns(share) : 0;
    use->ns += ns;
}

static struct use use_curve(struct cost_walk *walk, struct cost_curve *counter,
                            const struct call_node *node)
{
    const struct batch *batch = node->batch;
    struct use use = {0};
    if (batch->end < batch->until) {
        use_stretch(counter, batch->begin, batch->ns, batch->shares[counter->curve.series->scope],
                    &use);
        return use;
    }
    for (uint64_t begin = batch->begin, end; begin < batch->end; begin = end) {
        uint64_t next = curve_next_point(&counter->curve, begin);
        end = MIN(next, batch->end);
        use_stretch(counter, begin, end - begin, shares_of(counter->shares, &walk->cpu, begin, end),
                    &use);
    }
    return use;
}

static void charge_use(const struct cost_walk *walk, const struct cost_curve *counter,
                       struct call_node *node, struct use use)
{
    const struct summary *summary = walk->builder->summary;
    const struct batch *batch = node->batch;
    if ((int64_t)node->calls.max_ns < summary->interval_ns &&
        region_needs_long_calls(&summary->metrics.items[counter->metric])) {
        node->is_too_short |= !call_node_find_cost(node, counter->metric);
        return;
    }
    struct cost *cost = call_node_cost(node, counter->metric);
    double period_ns = curve_period_ns(&counter->curve);
    if (counter->curve.series->scope >= SCOPE_RUN && summary->interval_ns > 0 &&
        period_ns > 4 * (double)summary->interval_ns)
        cost->period_ns = fmax(cost->period_ns, period_ns);
    if (use.ns > 0) {
        cost->rate_sum += batch->weight * use.rise / (double)use.ns;
        cost->rate_weight += batch->weight;
    }
    /* The chosen region shares only with its own calls, whose shares add up again. */
    if (!(walk->builder->tree->focus && call_node_opens_focus(node))) {
        cost->ceded_ns += use.ceded_ns;
        cost->lacks_cpu_time |= use.ceded_ns > 0 && walk->cpu.points.count == 0;
    }
    cost->sampled += use.rise;
    cost->sampled_ns += use.ns;
    cost->is_known |= use.ns > 0 || batch->ns == 0;
    cost->sampled_calls += use.ns == batch->ns ? batch->calls : 0;
}

static void charge_batch(struct cost_walk *walk, struct call_node *node)
{
    node->long_calls_ns += node->batch->long_calls_ns;
    struct cost_curve *total = NULL;
    double joules = 0;
    array_for_each (counter, &walk->chosen) {
        if ((*counter)->is_sum) {
            total = *counter;
            continue;
        }
        struct use use = use_curve(walk, *counter, node);
        joules += energy_part((*counter)->curve.series->energy, use.rise);
        charge_use(walk, *counter, node, use);
    }
    if (total) {
        struct use use = use_curve(walk, total, node);
        use.rise = joules;
        charge_use(walk, total, node, use);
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

static struct batch *begin_batch(struct cost_walk *walk, const struct call *call)
{
    struct call_node *node = call->node;
    if (node->batch) {
        charge_batch(walk, node);
    } else {
        node->batch = xcalloc(1, sizeof *node->batch);
        *array_push(&walk->batched) = node;
    }
    *node->batch = (struct batch){.begin = call->begin, .until = UINT64_MAX};
    array_for_each (counter, &walk->chosen) {
        uint64_t next = curve_next_point(&(*counter)->curve, call->begin);
        node->batch->until = MIN(node->batch->until, next);
    }
    return node->batch;
}

static void end_batches(struct cost_walk *walk, struct call_node *node)
{
    if (node->batch)
        charge_batch(walk, node);
    free(node->batch);
    node->batch = NULL;
    node->last_call = 0;
}

static void fit_call(struct cost_walk *walk, const struct call *call)
{
    array_for_each (at, &walk->chosen) {
        struct cost_curve *counter = *at;
        if (counter->is_sum)
            continue;
        if (!counter->fit)
            counter->fit = fit_new(&counter->curve, walk->terms);
        struct term_call noted = {.term = call->node->term,
                                  .begin = call->begin,
                                  .end = call->end,
                                  .thread = walk->thread,
                                  .shares = counter->shares,
                                  .cpu = &walk->cpu};
        fit_note(counter->fit, &noted);
    }
}

static void batch_call(void *context, const struct call *call)
{
    struct cost_walk *walk = context;
    if (!call->node->in_focus)
        return;
    if (call->node->term != TERM_OUTSIDE)
        fit_call(walk, call);
    struct batch *batch = call->node->batch;
    if (!batch || call->end >= batch->until)
        batch = begin_batch(walk, call);
    uint64_t ns = call->end - call->begin;
    batch->calls++;
    batch->end = call->end;
    batch->ns += ns;
    batch->long_calls_ns += (int64_t)ns >= walk->builder->summary->interval_ns ? ns : 0;
    batch->weight += weight_as_sample(call);
    for (size_t scope = 0; scope < COUNT_OF(batch->shares); scope++)
        share_add(&batch->shares[scope],
                  shares_of(walk->shares[scope], &walk->cpu, call->begin, call->end), 1);
    if (batch->calls == call->node->calls.count) /* or thousands of one-off regions hold one each */
        end_batches(walk, call->node);
}

int cost_walk_charge(struct cost_walk *walk)
{
    int error = cost_walk_calls(walk, batch_call);
    array_for_each (node, &walk->batched)
        end_batches(walk, *node);
    return error;
}
