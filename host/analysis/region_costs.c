/*
 * Energy and counters of regions, from the timelines. A host at a time: its counters become curves,
 * the threads in regions divide each curve among them, and each call takes what it spans.
 */
#include "analysis/call_walk.h"
#include "analysis/curve.h"
#include "analysis/digest.h"
#include "base/clock.h"

/* For the curves of a host that make the energy, and for its others: 512 KiB each. */
enum { POINTS_TO_SHARE = 1 << 15, FEWEST_POINTS = 1 << 10 };

enum reach { OF_THREAD, OF_RUN, OF_HOST, REACHES };

struct source {
    struct curve curve;
    size_t metric;
    const struct part *part;
    bool is_divided; /* among the threads that use it */
};

struct sources {
    struct source *items;
    size_t count;
};

struct costing {
    struct digest *digest;
    const bool *wanted;              /* by metric */
    struct sources sources[REACHES]; /* of the thread, run and host that are being read */
    double walks, walks_done;        /* through threads, for the progress */
    const struct part *part;
    const struct archive *archive;
    struct source *chosen[CALL_WALK_READINGS];
    size_t chosen_count;
    enum trace_scope narrowest; /* that may be chosen */
    struct source **by_slot;    /* while a location's samples are read */
    size_t slots;
    struct call_walk walk;
};

static void sources_free(struct sources *sources)
{
    array_for_each (source, sources)
        curve_free(&source->curve);
    free(sources->items);
    *sources = (struct sources){0};
}

static void enter_part(struct costing *costing, const struct part *part)
{
    costing->part = part;
    costing->archive = &costing->digest->archives.items[part->archive];
    costing->walk.names = costing->archive->regions;
}

static void list_sources(struct costing *costing, const struct trace_location *location,
                         enum reach wanted)
{
    array_for_each (at, &location->series) {
        const struct trace_series *series = *at;
        size_t metric = costing->archive->metrics[series->metric->index];
        enum reach reach = series->thread == location   ? OF_THREAD
                           : series->scope < SCOPE_HOST ? OF_RUN
                                                        : OF_HOST;
        if (costing->wanted[metric] && !series->part && reach == wanted)
            *array_push(&costing->sources[reach]) =
                (struct source){{series}, metric, costing->part};
    }
}

static void list_sources_of_part(struct costing *costing, const struct part *part, enum reach reach)
{
    enter_part(costing, part);
    size_t count;
    const struct trace_location *const *locations = part_locations(costing->digest, part, &count);
    for (size_t i = 0; i < count; i++)
        list_sources(costing, locations[i], reach);
}

static int on_sample(void *context, const struct trace_sample *sample)
{
    const struct costing *costing = context;
    for (size_t i = 0; i < sample->count; i++) {
        size_t slot = sample->series[i]->slot;
        if (slot < costing->slots && costing->by_slot[slot])
            curve_add(&costing->by_slot[slot]->curve,
                      sample->time + (uint64_t)costing->archive->shift, sample->values[i],
                      sample->restart);
    }
    return 0;
}

static bool makes_energy(const struct source *source)
{
    enum trace_energy role = source->curve.series->energy;
    return role == ENERGY_TOTAL || role == ENERGY_IN_TOTAL;
}

static void share_points(struct sources *sources)
{
    size_t of_energy = 0;
    array_for_each (source, sources)
        of_energy += makes_energy(source);
    array_for_each (source, sources) {
        size_t sharers = makes_energy(source) ? of_energy : sources->count - of_energy;
        size_t most = POINTS_TO_SHARE / (sharers ?: 1);
        source->curve.most = most > FEWEST_POINTS ? most : FEWEST_POINTS;
    }
}

/* The sources of one location follow each other. */
static int read_curves(struct costing *costing, struct sources *sources)
{
    share_points(sources);
    for (size_t i = 0; i < sources->count;) {
        const struct trace_location *location = sources->items[i].curve.series->location;
        enter_part(costing, sources->items[i].part);
        AUTO_FREE struct source **by_slot = xcalloc(location->series.count, sizeof *by_slot);
        for (; i < sources->count && sources->items[i].curve.series->location == location; i++)
            by_slot[sources->items[i].curve.series->slot] = &sources->items[i];
        costing->by_slot = by_slot;
        costing->slots = location->series.count;
        int error =
            trace_read_some(costing->archive->trace, &location, 1,
                            &(struct trace_visitor){.context = costing, .sample = on_sample});
        if (error)
            return error;
    }
    return 0;
}

static bool covers_thread(const struct costing *costing, const struct source *source,
                          const struct trace_location *thread)
{
    const struct trace_series *series = source->curve.series;
    if (source->curve.points.count < 2 || series->scope < costing->narrowest)
        return false;
    switch (series->scope) {
    case SCOPE_THREAD:
        return series->thread == thread;
    case SCOPE_PROCESS:
        return series->process == thread->process;
    case SCOPE_RUN:
        return true;
    case SCOPE_HOST:
        return strcmp(series->host, thread->host) == 0;
    default:
        /* Other hosts of a job would have to share it too. */
        return !costing->digest->is_job;
    }
}

/* For each metric, the narrowest series that covers the thread. */
static void choose_among(struct costing *costing, struct sources *sources,
                         const struct trace_location *thread)
{
    array_for_each (source, sources) {
        if (!covers_thread(costing, source, thread))
            continue;
        size_t i = 0;
        while (i < costing->chosen_count && costing->chosen[i]->metric != source->metric)
            i++;
        if (i == costing->chosen_count && i < CALL_WALK_READINGS)
            costing->chosen[costing->chosen_count++] = source;
        else if (i == CALL_WALK_READINGS && source->curve.series->energy == ENERGY_TOTAL)
            costing->chosen[i - 1] = source;
        else if (i < CALL_WALK_READINGS &&
                 source->curve.series->scope < costing->chosen[i]->curve.series->scope)
            costing->chosen[i] = source;
    }
}

static void use_curves(void *context, const struct call *call)
{
    const struct costing *costing = context;
    for (size_t i = 0; call_node_opens_focus(call->node) && i < costing->chosen_count; i++)
        if (!costing->chosen[i]->is_divided)
            curve_use(&costing->chosen[i]->curve, call->begin, call->end);
}

static void read_curves_at(void *context, uint64_t time, double *values)
{
    const struct costing *costing = context;
    for (size_t i = 0; i < costing->chosen_count; i++)
        values[i] = curve_at(&costing->chosen[i]->curve, time);
}

/* The stored total jumps when a slow domain is read, so the domains' own curves are added. */
static double joules_of(const struct costing *costing, const struct call *call, double stored)
{
    double joules = NAN;
    for (size_t i = 0; i < costing->chosen_count; i++)
        if (costing->chosen[i]->curve.series->energy == ENERGY_IN_TOTAL)
            joules = isnan(joules) ? call->moved[i] : joules + call->moved[i];
    return isnan(joules) || costing->chosen_count == CALL_WALK_READINGS ? stored : joules;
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
    return fmin((double)(call->begin - before), TRICKLE_NS);
}

static void charge_call(void *context, const struct call *call)
{
    const struct costing *costing = context;
    double weight = weight_as_sample(call);
    /* The chosen region shares only with its own calls, whose shares add up again. */
    bool has_all_shares = costing->digest->tree->focus && call_node_opens_focus(call->node);
    for (size_t i = 0; call->node->in_focus && i < costing->chosen_count; i++) {
        struct curve *curve = &costing->chosen[i]->curve;
        /* What lies beyond the readings is reckoned from the rest, as untraced calls are. */
        struct span read = {curve->points.items[0].time,
                            curve->points.items[curve->points.count - 1].time};
        uint64_t ns = span_clamp(&read, call->end) - span_clamp(&read, call->begin);
        struct cost *cost = call_node_cost(call->node, costing->chosen[i]->metric);
        bool is_total = curve->series->energy == ENERGY_TOTAL;
        double moved = is_total ? joules_of(costing, call, call->moved[i]) : call->moved[i];
        if (weight > 0 && ns > 0) {
            cost->rate_sum += weight * moved / (double)ns;
            cost->rate_weight += weight;
        }
        cost->is_share |= !has_all_shares && curve_is_shared(curve, call->begin, call->end);
        cost->sampled += moved;
        cost->sampled_ns += ns;
        cost->is_known |= ns > 0 || call->begin == call->end;
        cost->sampled_calls += ns == call->end - call->begin;
    }
}

static int on_enter(void *context, const struct trace_boundary *boundary)
{
    struct costing *costing = context;
    call_walk_enter(&costing->walk, boundary->time + (uint64_t)costing->archive->shift,
                    boundary->region);
    return 0;
}

static int on_leave(void *context, const struct trace_boundary *boundary)
{
    struct costing *costing = context;
    call_walk_leave(&costing->walk, boundary->time + (uint64_t)costing->archive->shift,
                    boundary->region);
    return 0;
}

static void on_progress(void *context, double done)
{
    const struct costing *costing = context;
    digest_progress(costing->digest, STAGE_REGIONS, (costing->walks_done + done) / costing->walks);
}

/* Either charges the thread's calls, or notes its use of the curves that are not yet divided. */
static int walk_thread(struct costing *costing, const struct region_thread *entry, bool charges)
{
    const struct trace_location *thread = costing->archive->trace->locations.items[entry->location];
    if (charges)
        list_sources(costing, thread, OF_THREAD);
    int error = read_curves(costing, &costing->sources[OF_THREAD]);
    costing->chosen_count = 0;
    costing->narrowest = entry->has_children ? SCOPE_RUN : SCOPE_THREAD;
    for (enum reach reach = OF_THREAD; reach < REACHES; reach++)
        choose_among(costing, &costing->sources[reach], thread);
    costing->walk.readings = charges ? costing->chosen_count : 0;
    costing->walk.finish = charges ? charge_call : use_curves;
    struct trace_visitor visitor = {.context = costing,
                                    .enter = on_enter,
                                    .leave = on_leave,
                                    .progress = {on_progress, costing}};
    if (!error && costing->chosen_count)
        error = trace_read_some(costing->archive->trace, &thread, 1, &visitor);
    call_walk_end(&costing->walk, entry->last);
    sources_free(&costing->sources[OF_THREAD]);
    costing->walks_done++;
    return error;
}

static int walk_threads(struct costing *costing, const struct part *part, bool charges)
{
    enter_part(costing, part);
    int error = 0;
    for (size_t i = 0; i < part->region_threads.count && !error; i++)
        error = walk_thread(costing, &part->region_threads.items[i], charges);
    return error;
}

static void divide(struct sources *sources)
{
    array_for_each (source, sources) {
        if (!source->is_divided)
            curve_share(&source->curve);
        source->is_divided = true;
    }
}

static int cost_part(struct costing *costing, const struct part *part)
{
    list_sources_of_part(costing, part, OF_RUN);
    int error = read_curves(costing, &costing->sources[OF_RUN]);
    if (!error && part->region_threads.count > 1)
        error = walk_threads(costing, part, false);
    divide(&costing->sources[OF_RUN]);
    divide(&costing->sources[OF_HOST]);
    if (!error)
        error = walk_threads(costing, part, true);
    sources_free(&costing->sources[OF_RUN]);
    return error;
}

static int cost_host(struct costing *costing, struct part *const *parts, size_t count)
{
    struct digest *digest = costing->digest;
    struct sources *of_host = &costing->sources[OF_HOST];
    size_t users = 0;
    for (size_t i = 0; i < count; i++)
        users += parts[i]->region_threads.count > 0;
    for (size_t i = 0; i < count && users; i++) {
        int error = archive_open(digest, &digest->archives.items[parts[i]->archive]);
        if (error)
            return error;
        list_sources_of_part(costing, parts[i], OF_HOST);
    }
    int error = read_curves(costing, of_host);
    /* The threads of a single run divide the host's curves when they divide their run's. */
    if (users > 1 && of_host->count) {
        for (size_t i = 0; i < count && !error; i++)
            error = walk_threads(costing, parts[i], false);
        divide(of_host);
    }
    for (size_t i = 0; i < count && !error; i++)
        if (parts[i]->region_threads.count)
            error = cost_part(costing, parts[i]);
    sources_free(of_host);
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
        .digest = digest,
        .wanted = wanted,
        .walk = {.tree = digest->tree,
                 .span = digest->span,
                 .context = &costing,
                 .read = read_curves_at},
    };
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
    call_walk_free(&costing.walk);
    return error;
}
