/*
 * Energy and counters of regions, from the timelines. A host at a time: its counters become curves,
 * the threads in regions divide each curve among them, and each call takes what it spans.
 */
#include <sys/param.h>

#include "analysis/call_walk.h"
#include "analysis/sources.h"
#include "base/clock.h"

struct costing {
    struct digest *digest;
    const bool *wanted;       /* by metric */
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
    ARRAY(struct source *) chosen; /* one for each metric */
    void (*take)(const struct visit *visit, struct call_node *node);
    ARRAY(struct call_node *) batched;
    struct call_walk walk;
};

static struct visit visit_of(struct costing *costing, const struct part *part,
                             const struct region_thread *entry)
{
    const struct archive *archive = &costing->digest->archives.items[part->archive];
    return (struct visit){costing, archive, entry,
                          archive->trace->locations.items[entry->location]};
}

static void visit_free(struct visit *visit)
{
    free(visit->chosen.items);
    free(visit->batched.items);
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
    struct batch *batch = &call->node->batch;
    if (batch->calls)
        visit->take(visit, call->node);
    else
        *array_push(&visit->batched) = call->node;
    *batch = (struct batch){.stay.begin = call->begin, .until = UINT64_MAX};
    array_for_each (source, &visit->chosen) {
        uint64_t next = curve_next_point(&(*source)->curve, call->begin);
        batch->until = MIN(batch->until, next);
    }
}

static void on_call(void *context, const struct call *call)
{
    struct visit *visit = context;
    struct batch *batch = &call->node->batch;
    if (!call->node->in_focus)
        return;
    if (call->end >= batch->until)
        begin_batch(visit, call);
    uint64_t ns = call->end - call->begin;
    batch->calls++;
    batch->stay.end = call->end;
    batch->stay.ns += ns;
    batch->long_calls_ns += (int64_t)ns >= visit->costing->digest->summary->interval_ns ? ns : 0;
    batch->weight += weight_as_sample(call);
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
    call_walk_leave(&visit->walk, boundary->time + (uint64_t)visit->archive->shift,
                    boundary->region);
    return 0;
}

static void on_progress(void *context, double done)
{
    const struct costing *costing = context;
    digest_progress(costing->digest, STAGE_REGIONS, (costing->walks_done + done) / costing->walks);
}

/* Gives `take` each region whose batch is full. */
static int walk_thread(struct visit *visit, void (*take)(const struct visit *, struct call_node *))
{
    if (visit->chosen.count == 0)
        return 0;
    const struct digest *digest = visit->costing->digest;
    visit->take = take;
    visit->walk = (struct call_walk){.tree = digest->tree,
                                     .names = visit->archive->regions,
                                     .span = digest->span,
                                     .context = visit,
                                     .finish = on_call};
    int error = trace_read_some(visit->archive->trace, &visit->thread, 1,
                                &(struct trace_visitor){.context = visit,
                                                        .enter = on_enter,
                                                        .leave = on_leave,
                                                        .progress = {on_progress, visit->costing}});
    call_walk_end(&visit->walk, visit->entry->last);
    array_for_each (node, &visit->batched) {
        take(visit, *node);
        (*node)->batch = (struct batch){0};
        (*node)->last_call = 0;
    }
    visit->costing->walks_done++;
    return error;
}

static void use_curves(const struct visit *visit, struct call_node *node)
{
    array_for_each (source, &visit->chosen)
        if (call_node_opens_focus(node) && !(*source)->among->is_divided)
            curve_use(&(*source)->curve, node->batch.stay);
}

static int note_uses(struct costing *costing, const struct part *part)
{
    int error = 0;
    for (size_t i = 0; i < part->region_threads.count && !error; i++) {
        CLEANUP(visit_free)
        struct visit visit = visit_of(costing, part, &part->region_threads.items[i]);
        if (part == costing->part)
            choose_among(&visit, costing->of_run);
        choose_among(&visit, costing->of_host);
        error = walk_thread(&visit, use_curves);
    }
    return error;
}

/* Of the run in hand, and of its host unless that is done. It takes a walk through their threads.
 */
static int divide_curves(struct costing *costing)
{
    bool has_host = !costing->of_host->is_divided && costing->of_host->count;
    size_t count = has_host ? costing->part_count : 1, threads = 0;
    const struct part *const *parts =
        has_host ? (const struct part *const *)costing->parts : &costing->part;
    for (size_t i = 0; i < count; i++)
        threads += parts[i]->region_threads.count;
    int error = 0;
    for (size_t i = 0; i < count && threads > 1 && !error; i++)
        error = note_uses(costing, parts[i]);
    sources_divide(costing->of_run);
    sources_divide(costing->of_host);
    return error;
}

/* The stored total jumps when a slow domain is read, so the domains' own curves are added. */
static double rise_of(const struct visit *visit, struct curve *curve, struct stay stay)
{
    double joules = NAN;
    for (size_t i = 0; curve->series->energy == ENERGY_TOTAL && i < visit->chosen.count; i++) {
        struct curve *domain = &visit->chosen.items[i]->curve;
        if (domain->series->energy == ENERGY_IN_TOTAL)
            joules = (isnan(joules) ? 0 : joules) + curve_rise(domain, stay);
    }
    return isnan(joules) ? curve_rise(curve, stay) : joules;
}

static void charge(const struct visit *visit, struct call_node *node)
{
    const struct batch *batch = &node->batch;
    node->long_calls_ns += batch->long_calls_ns;
    /* The chosen region shares only with its own calls, whose shares add up again. */
    bool has_all_shares = visit->walk.tree->focus && call_node_opens_focus(node);
    array_for_each (source, &visit->chosen) {
        struct curve *curve = &(*source)->curve;
        struct cost *cost = call_node_cost(node, (*source)->metric);
        /* What lies beyond the readings is reckoned from the rest, as untraced calls are. */
        uint64_t ns = curve_covered_ns(curve, batch->stay);
        double rise = rise_of(visit, curve, batch->stay);
        if (ns > 0) {
            cost->rate_sum += batch->weight * rise / (double)ns;
            cost->rate_weight += batch->weight;
        }
        cost->is_share |= !has_all_shares && curve_is_shared(curve, batch->stay);
        cost->sampled += rise;
        cost->sampled_ns += ns;
        cost->is_known |= ns > 0 || batch->stay.ns == 0;
        cost->sampled_calls += ns == batch->stay.ns ? batch->calls : 0;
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
    return error ?: walk_thread(&visit, charge);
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
        error = cost_thread(costing, &part->region_threads.items[i]);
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
        has_regions |= parts[i]->region_threads.count > 0;
    int error = 0;
    for (size_t i = 0; i < count && has_regions && !error; i++)
        error = list_part(costing->digest, parts[i], &of_host);
    error = error ?: sources_read(&of_host);
    for (size_t i = 0; i < count && !error; i++)
        if (parts[i]->region_threads.count)
            error = cost_part(costing, parts[i]);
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
    struct costing costing = {.digest = digest, .wanted = wanted};
    array_for_each (part, &digest->parts)
        costing.walks += 2 * (double)part->region_threads.count;
    AUTO_FREE struct part **sorted = parts_by_host(digest);
    int error = 0;
    for (struct part **parts = sorted; *parts && !error;) {
        size_t count = parts_on_first_host(parts);
        error = cost_host(&costing, parts, count);
        for (; count > 0; count--, parts++)
            archive_release(digest, &digest->archives.items[(*parts)->archive]);
    }
    return error;
}
