/*
 * Energy and counters of regions, from the timelines. A host at a time: its counters become curves,
 * the threads divide each curve among them, and each call takes what it spans. A fit then corrects
 * that for what happened between the readings.
 */
#include "analysis/regions/costs.h"

struct costing {
    struct summary_builder *builder;
    const bool *wanted; /* by metric */
    struct terms terms;
    /* A shell's marks cover the regions of its children, so the two kinds do not divide. */
    bool of_shells;
    double walks, walks_done; /* through threads, for the progress */

    /* The host and the run in hand. */
    const struct part_list *host;
    struct part *part;
    struct cost_curves *of_host, *of_run;
};

static bool takes_part(const struct costing *costing, const struct region_thread *entry)
{
    return entry->has_children == costing->of_shells;
}

static size_t count_threads(const struct costing *costing, const struct part *part)
{
    size_t count = 0;
    array_for_each (entry, &part->region_threads)
        count += takes_part(costing, entry);
    return count;
}

static void on_progress(void *context, double done)
{
    const struct costing *costing = context;
    builder_progress(costing->builder, 1, (costing->walks_done + done) / costing->walks);
}

static struct cost_walk walk_of(struct costing *costing, const struct region_thread *entry)
{
    return (struct cost_walk){.builder = costing->builder,
                              .terms = &costing->terms,
                              .progress = {on_progress, costing},
                              .has_children = entry->has_children,
                              .thread = entry->location};
}

static int claim_shares(struct costing *costing, const struct part *part)
{
    int error = 0;
    for (size_t i = 0; i < part->region_threads.count && !error; i++) {
        if (!takes_part(costing, &part->region_threads.items[i]))
            continue;
        CLEANUP(cost_walk_free)
        struct cost_walk walk = walk_of(costing, &part->region_threads.items[i]);
        if (part == costing->part)
            cost_walk_choose_among(&walk, costing->of_run);
        cost_walk_choose_among(&walk, costing->of_host);
        error = cost_walk_claim(&walk);
        costing->walks_done++;
    }
    return error;
}

/* Returns false if the parts have only one thread with regions. */
static bool share_among(const struct costing *costing, struct cost_curves *curves,
                        const struct part_list *parts)
{
    uint64_t threads = 0, records = 0;
    array_for_each (part, parts) {
        threads += count_threads(costing, *part);
        array_for_each (entry, &(*part)->region_threads)
            records += entry->location->records;
    }
    if (threads > 1)
        cost_curves_share(curves, records);
    return threads > 1;
}

/* Of the run in hand, and of its host unless that is done. It takes a walk through the threads. */
static int divide_curves(struct costing *costing)
{
    const struct part_list *host = costing->host;
    bool run_is_shared =
        share_among(costing, costing->of_run, &(struct part_list){&costing->part, 1});
    bool host_is_shared = !costing->of_host->is_divided && costing->of_host->count &&
                          share_among(costing, costing->of_host, host);
    int error = 0;
    for (size_t i = 0; i < host->count && !error; i++)
        if (host_is_shared || (run_is_shared && host->items[i] == costing->part))
            error = claim_shares(costing, host->items[i]);
    cost_curves_divide(costing->of_run);
    cost_curves_divide(costing->of_host);
    return error;
}

static void add_correction(struct call_node *node, size_t metric, struct correction correction)
{
    struct cost *cost = call_node_find_cost(node, metric);
    if (!cost)
        return;
    cost->correction.shift += correction.shift;
    cost->correction.bound += correction.bound;
}

/* Once all threads that use these curves have been charged. */
static void solve_fits(const struct costing *costing, const struct cost_curves *curves)
{
    const struct cost_curve *total = NULL;
    array_for_each (counter, curves)
        total = counter->is_sum ? counter : total;
    array_for_each (counter, curves) {
        if (!counter->fit)
            continue;
        struct correction corrections[MOST_TERMS];
        fit_solve(counter->fit, corrections);
        for (size_t term = TERM_FIRST_REGION; term < costing->terms.count; term++) {
            add_correction(costing->terms.nodes[term], counter->metric, corrections[term]);
            if (total && counter->curve.series->energy == ENERGY_IN_TOTAL)
                add_correction(costing->terms.nodes[term], total->metric, corrections[term]);
        }
    }
}

static int cost_thread(struct costing *costing, const struct region_thread *entry)
{
    CLEANUP(cost_walk_free) struct cost_walk walk = walk_of(costing, entry);
    CLEANUP(cost_curves_free)
    struct cost_curves own = {.scope = SCOPE_THREAD, .wanted = costing->wanted, .is_divided = true};
    cost_curves_list(&own, costing->builder, walk.thread);
    int error = cost_curves_read(&own, costing->builder->trace);
    cost_walk_choose_among(&walk, &own);
    cost_walk_choose_among(&walk, costing->of_run);
    cost_walk_choose_among(&walk, costing->of_host);
    array_for_each (counter, &walk.chosen)
        if (!error && !(*counter)->among->is_divided)
            error = divide_curves(costing);
    if (!error)
        error = cost_walk_charge(&walk);
    costing->walks_done++;
    solve_fits(costing, &own);
    return error;
}

static void list_part(const struct summary_builder *builder, const struct part *part,
                      struct cost_curves *curves)
{
    array_for_each (location, &part->locations)
        cost_curves_list(curves, builder, *location);
}

static int cost_part(struct costing *costing, struct part *part)
{
    CLEANUP(cost_curves_free)
    struct cost_curves of_run = {.scope = SCOPE_RUN, .wanted = costing->wanted};
    costing->part = part;
    costing->of_run = &of_run;
    list_part(costing->builder, part, &of_run);
    int error = cost_curves_read(&of_run, costing->builder->trace);
    for (size_t i = 0; i < part->region_threads.count && !error; i++)
        if (takes_part(costing, &part->region_threads.items[i]))
            error = cost_thread(costing, &part->region_threads.items[i]);
    solve_fits(costing, &of_run);
    costing->of_run = NULL;
    return error;
}

static int cost_host(struct costing *costing, const struct part_list *host)
{
    size_t threads = 0;
    array_for_each (part, host)
        threads += count_threads(costing, *part);
    if (!threads)
        return 0;
    CLEANUP(cost_curves_free)
    struct cost_curves of_host = {.scope = SCOPE_HOST, .wanted = costing->wanted};
    costing->host = host;
    costing->of_host = &of_host;
    array_for_each (part, host)
        list_part(costing->builder, *part, &of_host);
    int error = cost_curves_read(&of_host, costing->builder->trace);
    for (size_t i = 0; i < host->count && !error; i++)
        if (count_threads(costing, host->items[i]))
            error = cost_part(costing, host->items[i]);
    solve_fits(costing, &of_host);
    costing->of_host = NULL;
    return error;
}

/* The counters that have a figure, and that some region did not read at all its boundaries. */
static bool choose_metrics(const struct summary_builder *builder, bool *wanted)
{
    AUTO_FREE size_t *exact = xcalloc(builder->measured, sizeof *exact);
    size_t nodes = 0;
    for (const struct call_node *node = builder->tree->nodes; node; node = node->hh.next) {
        nodes += node->calls.count > 0;
        array_for_each (cost, &node->costs)
            exact[cost->metric] += node->calls.count && cost->exact_calls >= node->calls.count;
    }
    bool any = false;
    for (size_t i = 0; i < builder->measured; i++) {
        const struct metric_summary *metric = &builder->summary->metrics.items[i];
        wanted[i] =
            metric->kind == METRIC_COUNTER && !isnan(metric->figures.total) && exact[i] < nodes;
        any |= wanted[i];
    }
    return any;
}

int region_costs_estimate(struct summary_builder *builder)
{
    AUTO_FREE bool *wanted = xcalloc(builder->measured, sizeof *wanted);
    if (!choose_metrics(builder, wanted))
        return 0;
    struct costing costing = {
        .builder = builder, .wanted = wanted, .terms = terms_choose(builder->tree)};
    array_for_each (part, &builder->parts)
        costing.walks += 2 * (double)part->region_threads.count;
    int error = 0;
    array_for_each (host, &builder->hosts) {
        for (int of_shells = 0; of_shells <= 1 && !error; of_shells++) {
            costing.of_shells = of_shells;
            error = cost_host(&costing, host);
        }
    }
    terms_apply_corrections(builder->tree);
    return error;
}
