/*
 * Energy and counters of regions, from the timelines. A host at a time: its counters become curves,
 * the threads divide each curve among them, and each call takes what it spans. A fit then corrects
 * that for what happened between the readings.
 */
#include <sys/param.h>

#include "analysis/call_walk.h"
#include "analysis/region_terms.h"
#include "analysis/sources.h"
#include "base/clock.h"
#include "link/call_table.h"

enum { MOST_CPU_POINTS = 1 << 18 };

struct costing {
    struct digest *digest;
    const bool *wanted; /* by metric */
    struct terms terms;
    /* A shell's marks cover the regions of its children, so the two kinds do not divide. */
    bool of_shells;
    double walks, walks_done; /* through threads, for the progress */

    /* The host and the run in hand. */
    struct part *const *parts;
    size_t part_count;
    const struct part *part;
    struct sources *of_host, *of_run;
};

/* A walk through the calls of one thread. */
struct visit {
    struct costing *costing;
    const struct archive *archive;
    const struct region_thread *entry;
    const struct trace_location *thread;
    ARRAY(struct source *) chosen;               /* one for each metric */
    const struct shares *shares[SCOPE_ONCE + 1]; /* of those, by scope */
    struct curve cpu;                            /* the thread's CPU time, if it shares any */
    uint64_t claimed; /* the time up to which it has claimed its shares */
    ARRAY(struct call_node *) batched;
    struct call_walk walk;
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

static struct visit visit_of(struct costing *costing, const struct part *part,
                             const struct region_thread *entry)
{
    const struct archive *archive = &costing->digest->archives.items[part->archive];
    return (struct visit){costing, archive, entry, archive->trace->locations.items[entry->location],
                          .cpu.most = MOST_CPU_POINTS};
}

static void visit_free(struct visit *visit)
{
    free(visit->chosen.items);
    free(visit->batched.items);
    curve_free(&visit->cpu);
    call_walk_free(&visit->walk);
}

static bool covers_thread(const struct visit *visit, const struct source *source)
{
    const struct trace_series *series = source->curve.series;
    if (source->curve.points.count < 2 || (visit->entry->has_children && series->scope < SCOPE_RUN))
        return false;
    switch (series->scope) {
    case SCOPE_THREAD:
        return series->thread == visit->thread;
    case SCOPE_PROCESS:
        return series->process == visit->thread->process;
    case SCOPE_RUN:
        return true;
    case SCOPE_HOST:
        return strcmp(series->host, visit->thread->host) == 0;
    default:
        /* Other hosts of a job would have to share it too. */
        return !visit->costing->digest->is_job;
    }
}

/* For each metric, the narrowest series that covers the thread. */
static void choose_among(struct visit *visit, const struct sources *sources)
{
    array_for_each (source, sources) {
        if (!covers_thread(visit, source))
            continue;
        struct source **rival = NULL;
        array_for_each (chosen, &visit->chosen)
            rival = (*chosen)->metric == source->metric ? chosen : rival;
        if (!rival)
            *array_push(&visit->chosen) = source;
        else if (source->curve.series->scope < (*rival)->curve.series->scope)
            *rival = source;
    }
}

static int on_enter(void *context, const struct trace_boundary *boundary)
{
    struct visit *visit = context;
    call_walk_enter(&visit->walk, boundary->time + (uint64_t)visit->archive->shift,
                    boundary->region);
    return 0;
}

static int on_leave(void *context, const struct trace_boundary *boundary)
{
    struct visit *visit = context;
    call_walk_pop(&visit->walk, boundary->time + (uint64_t)visit->archive->shift, boundary->ending);
    return 0;
}

static void on_progress(void *context, double done)
{
    const struct costing *costing = context;
    digest_progress(costing->digest, STAGE_REGIONS, (costing->walks_done + done) / costing->walks);
}

static int on_cpu_time(void *context, const struct trace_boundary *boundary)
{
    struct visit *visit = context;
    for (size_t i = 0; i < boundary->attribute_count; i++) {
        const struct trace_attribute *attribute = &boundary->attributes[i];
        if (attribute->type == TRACE_INT64 && strcmp(attribute->name, CALL_CPU_ATTRIBUTE) == 0)
            curve_add_point(&visit->cpu,
                            (struct curve_point){boundary->time + (uint64_t)visit->archive->shift,
                                                 (double)attribute->value.i});
    }
    return 0;
}

/* Once the sources are chosen and have their shares. */
static int read_cpu_time(struct visit *visit)
{
    bool shares_any = false;
    array_for_each (source, &visit->chosen) {
        visit->shares[(*source)->curve.series->scope] = (*source)->shares;
        shares_any |= (*source)->shares != NULL;
    }
    struct trace_visitor visitor = {
        .context = visit, .enter = on_cpu_time, .leave = on_cpu_time, .wants_attributes = true};
    return shares_any ? trace_read_some(visit->archive->trace, &visit->thread, 1, &visitor) : 0;
}

/* Gives `finish` each call. */
static int walk_thread(struct visit *visit, void (*finish)(void *visit, const struct call *call))
{
    int error = read_cpu_time(visit);
    if (error || visit->chosen.count == 0)
        return error;
    const struct digest *digest = visit->costing->digest;
    visit->walk = (struct call_walk){.tree = digest->tree,
                                     .names = visit->archive->regions,
                                     .span = digest->span,
                                     .context = visit,
                                     .finish = finish};
    error = trace_read_some(visit->archive->trace, &visit->thread, 1,
                            &(struct trace_visitor){.context = visit,
                                                    .enter = on_enter,
                                                    .leave = on_leave,
                                                    .progress = {on_progress, visit->costing}});
    visit->costing->walks_done++;
    return error;
}

static void claim_until(struct visit *visit, uint64_t end, bool is_in_region)
{
    const struct shares *done[SCOPE_ONCE + 1];
    size_t count = 0;
    array_for_each (source, &visit->chosen) {
        bool is_new = (*source)->shares && !(*source)->among->is_divided;
        for (size_t i = 0; i < count; i++)
            is_new &= done[i] != (*source)->shares;
        if (!is_new)
            continue;
        done[count++] = (*source)->shares;
        shares_claim((*source)->shares, &visit->cpu, visit->claimed, end, is_in_region);
    }
    visit->claimed = end;
}

/* A thread keeps its share between its calls too, unless one region is to get all. */
static void claim_call(void *context, const struct call *call)
{
    struct visit *visit = context;
    if (!call_node_opens_focus(call->node))
        return;
    if (visit->claimed && !visit->walk.tree->focus)
        claim_until(visit, call->begin, false);
    visit->claimed = call->begin;
    claim_until(visit, call->end, true);
}

static int claim_shares(struct costing *costing, const struct part *part)
{
    int error = 0;
    for (size_t i = 0; i < part->region_threads.count && !error; i++) {
        if (!takes_part(costing, &part->region_threads.items[i]))
            continue;
        CLEANUP(visit_free)
        struct visit visit = visit_of(costing, part, &part->region_threads.items[i]);
        if (part == costing->part)
            choose_among(&visit, costing->of_run);
        choose_among(&visit, costing->of_host);
        error = walk_thread(&visit, claim_call);
    }
    return error;
}

/* Returns false if the parts have only one thread with regions. */
static bool share_among(const struct costing *costing, struct sources *sources,
                        const struct part *const *parts, size_t count)
{
    uint64_t threads = 0, records = 0;
    for (size_t i = 0; i < count; i++) {
        const struct trace *trace = costing->digest->archives.items[parts[i]->archive].trace;
        threads += count_threads(costing, parts[i]);
        array_for_each (entry, &parts[i]->region_threads)
            records += trace->locations.items[entry->location]->records;
    }
    if (threads > 1)
        sources_share(sources, records);
    return threads > 1;
}

/* Of the run in hand, and of its host unless that is done. It takes a walk through the threads. */
static int divide_curves(struct costing *costing)
{
    const struct part *const *parts = (const struct part *const *)costing->parts;
    bool run_is_shared = share_among(costing, costing->of_run, &costing->part, 1);
    bool host_is_shared = !costing->of_host->is_divided && costing->of_host->count &&
                          share_among(costing, costing->of_host, parts, costing->part_count);
    int error = 0;
    for (size_t i = 0; i < costing->part_count && !error; i++)
        if (host_is_shared || (run_is_shared && parts[i] == costing->part))
            error = claim_shares(costing, parts[i]);
    sources_divide(costing->of_run);
    sources_divide(costing->of_host);
    return error;
}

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
    const struct summary *summary = visit->costing->digest->summary;
    const struct batch *batch = node->batch;
    if ((int64_t)node->calls.max_ns < summary->interval_ns &&
        region_needs_long_calls(&summary->metrics.items[source->metric])) {
        node->is_too_short |= !call_node_find_cost(node, source->metric);
        return;
    }
    struct cost *cost = call_node_cost(node, source->metric);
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

static void begin_batch(struct visit *visit, const struct call *call)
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
            source->fit = fit_new(&source->curve, &visit->costing->terms);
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
    if (!call->node->batch || call->end >= call->node->batch->until)
        begin_batch(visit, call);
    struct batch *batch = call->node->batch;
    uint64_t ns = call->end - call->begin;
    batch->calls++;
    batch->end = call->end;
    batch->ns += ns;
    batch->long_calls_ns += (int64_t)ns >= visit->costing->digest->summary->interval_ns ? ns : 0;
    batch->weight += weight_as_sample(call);
    for (size_t scope = 0; scope < COUNT_OF(batch->shares); scope++)
        share_add(&batch->shares[scope],
                  shares_of(visit->shares[scope], &visit->cpu, call->begin, call->end), 1);
    if (batch->calls == call->node->calls.count) /* or thousands of one-off regions hold one each */
        end_batches(visit, call->node);
}

static void add_correction(struct call_node *node, size_t metric, struct correction correction)
{
    struct cost *cost = call_node_find_cost(node, metric);
    if (!cost)
        return;
    cost->correction.shift += correction.shift;
    cost->correction.bound += correction.bound;
}

/* Once all threads that use these sources have been charged. */
static void solve_fits(const struct costing *costing, const struct sources *sources)
{
    const struct source *total = NULL;
    array_for_each (source, sources)
        total = source->is_sum ? source : total;
    array_for_each (source, sources) {
        if (!source->fit)
            continue;
        struct correction corrections[MOST_TERMS];
        fit_solve(source->fit, corrections);
        for (size_t term = TERM_FIRST_REGION; term < costing->terms.count; term++) {
            add_correction(costing->terms.nodes[term], source->metric, corrections[term]);
            if (total && source->curve.series->energy == ENERGY_IN_TOTAL)
                add_correction(costing->terms.nodes[term], total->metric, corrections[term]);
        }
    }
}

static int cost_thread(struct costing *costing, const struct region_thread *entry)
{
    CLEANUP(visit_free) struct visit visit = visit_of(costing, costing->part, entry);
    CLEANUP(sources_free) struct sources own = {OF_THREAD, costing->wanted, .is_divided = true};
    sources_list(&own, visit.archive, &visit.thread, 1);
    int error = sources_read(&own);
    choose_among(&visit, &own);
    choose_among(&visit, costing->of_run);
    choose_among(&visit, costing->of_host);
    array_for_each (source, &visit.chosen)
        if (!error && !(*source)->among->is_divided)
            error = divide_curves(costing);
    error = error ?: walk_thread(&visit, batch_call);
    array_for_each (node, &visit.batched)
        end_batches(&visit, *node);
    solve_fits(costing, &own);
    return error;
}

static int list_part(struct digest *digest, const struct part *part, struct sources *sources)
{
    struct archive *archive = &digest->archives.items[part->archive];
    int error = archive_open(digest, archive);
    if (error)
        return error;
    trace_rest(archive->trace); /* a host has hundreds of ranks */
    size_t count;
    const struct trace_location *const *locations = part_locations(digest, part, &count);
    sources_list(sources, archive, locations, count);
    return 0;
}

static int cost_part(struct costing *costing, const struct part *part)
{
    CLEANUP(sources_free) struct sources of_run = {OF_RUN, costing->wanted};
    costing->part = part;
    costing->of_run = &of_run;
    int error = list_part(costing->digest, part, &of_run) ?: sources_read(&of_run);
    for (size_t i = 0; i < part->region_threads.count && !error; i++)
        if (takes_part(costing, &part->region_threads.items[i]))
            error = cost_thread(costing, &part->region_threads.items[i]);
    solve_fits(costing, &of_run);
    costing->of_run = NULL;
    return error;
}

static int cost_host(struct costing *costing, struct part *const *parts, size_t count)
{
    CLEANUP(sources_free) struct sources of_host = {OF_HOST, costing->wanted};
    costing->parts = parts;
    costing->part_count = count;
    costing->of_host = &of_host;
    bool has_regions = false;
    for (size_t i = 0; i < count; i++)
        has_regions |= count_threads(costing, parts[i]) > 0;
    int error = 0;
    for (size_t i = 0; i < count && has_regions && !error; i++)
        error = list_part(costing->digest, parts[i], &of_host);
    error = error ?: sources_read(&of_host);
    for (size_t i = 0; i < count && !error; i++)
        if (count_threads(costing, parts[i]))
            error = cost_part(costing, parts[i]);
    solve_fits(costing, &of_host);
    costing->of_host = NULL;
    return error;
}

/* The counters that have a figure, and that some region did not read at all its boundaries. */
static bool choose_metrics(const struct digest *digest, bool *wanted)
{
    AUTO_FREE size_t *exact = xcalloc(digest->measured, sizeof *exact);
    size_t nodes = 0;
    for (const struct call_node *node = digest->tree->nodes; node; node = node->hh.next) {
        nodes += node->calls.count > 0;
        array_for_each (cost, &node->costs)
            exact[cost->metric] += node->calls.count && cost->exact_calls >= node->calls.count;
    }
    bool any = false;
    for (size_t i = 0; i < digest->measured; i++) {
        const struct metric_summary *metric = &digest->summary->metrics.items[i];
        wanted[i] =
            metric->kind == METRIC_COUNTER && !isnan(metric->figures.total) && exact[i] < nodes;
        any |= wanted[i];
    }
    return any;
}

int region_costs_estimate(struct digest *digest)
{
    AUTO_FREE bool *wanted = xcalloc(digest->measured, sizeof *wanted);
    if (!choose_metrics(digest, wanted))
        return 0;
    struct costing costing = {
        .digest = digest, .wanted = wanted, .terms = terms_choose(digest->tree)};
    array_for_each (part, &digest->parts)
        costing.walks += 2 * (double)part->region_threads.count;
    AUTO_FREE struct part **sorted = parts_by_host(digest);
    int error = 0;
    for (struct part **parts = sorted; *parts && !error;) {
        size_t count = parts_on_first_host(parts);
        for (int of_shells = 0; of_shells <= 1 && !error; of_shells++) {
            costing.of_shells = of_shells;
            error = cost_host(&costing, parts, count);
        }
        for (; count > 0; count--, parts++)
            archive_release(digest, &digest->archives.items[(*parts)->archive]);
    }
    terms_apply_corrections(digest->tree);
    return error;
}
