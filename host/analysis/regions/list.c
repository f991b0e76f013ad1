/* Turns the call tree into the regions of a summary, and looks them up by name. */
#include <errno.h>

#include "analysis/regions/call_tree.h"
#include "common/clock.h"
#include "common/fail.h"

static bool is_outermost_named(const struct region_summary *region, const char *name)
{
    if (!region_is_named(region, name))
        return false;
    while ((region = region->parent))
        if (region_is_named(region, name))
            return false;
    return true;
}

static int refuse_unknown(const struct summary *summary, const char *name)
{
    if (summary->regions.count == 0)
        return fail(ENOENT, "no region '%s': %s has no regions", name, summary->path);
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (region, &summary->regions)
        strings_add(&names, (*region)->name);
    const char *meant = text_suggest(name, &names);
    if (meant)
        return fail(ENOENT, "no region '%s' in %s; did you mean '%s'?", name, summary->path, meant);
    return fail(ENOENT, "no region '%s'. `metrihost report %s` lists them", name, summary->path);
}

static double seconds_of(uint64_t ns)
{
    return (double)ns / NS_PER_S;
}

static void list_region(struct summary *summary, struct call_node *node)
{
    const struct calls *calls = &node->calls;
    uint64_t inside = 0;
    for (const struct call_node *child = node->first_child; child; child = child->sibling)
        inside += child->calls.ns;
    struct region_summary *region = node->summary;
    const struct calls *begun = &node->begun;
    region->calls = begun->count;
    region->seconds = seconds_of(calls->ns);
    region->exclusive_seconds = seconds_of(calls->ns > inside ? calls->ns - inside : 0);
    region->min_seconds = begun->count ? seconds_of(begun->min_ns) : NAN;
    region->mean_seconds = begun->count ? seconds_of(begun->ns) / (double)begun->count : NAN;
    region->max_seconds = begun->count ? seconds_of(begun->max_ns) : NAN;
    region->elapsed_seconds = region->threads.max;
    region->percent = 100 * region->elapsed_seconds / summary->seconds;
    region->overhead_seconds = node->overhead_ns / NS_PER_S;
    region->joules = region->joules_bound = NAN;
    region->energy_quality = QUALITY_EXACT;
    *array_push(&summary->regions) = region;
}

/* Children come after their parents in the table, so this goes from the leaves up. */
static void sum_upwards(struct call_tree *tree)
{
    for (struct call_node *node = tree->newest; node; node = node->hh.prev) {
        node->is_shown |= node->calls.count > 0;
        node->key.parent->is_shown |= node->is_shown;
        node->key.parent->overhead_ns += node->overhead_ns;
    }
}

int regions_list(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    const char *focus = builder->options->region;
    bool found = !focus, is_short = false;
    sum_upwards(builder->tree);
    for (struct call_node *node = &builder->tree->top; (node = call_tree_next(node));) {
        is_short |= summary->windowed && node->summary->untraced;
        if (!node->is_shown)
            continue;
        list_region(summary, node);
        found |= node->in_focus;
    }
    summary->region = builder_keep(builder, focus);
    summary->region_seconds = seconds_of(builder->tree->focus_ns);
    if (is_short)
        builder_problem(builder, METRIHOST_WARNING, "regions",
                        "very short, frequent calls were counted without their times, so the "
                        "regions of a window lack them",
                        NULL);
    return found ? 0 : refuse_unknown(summary, focus);
}

static void add_metrics(const struct summary *summary, struct region_summary *sum,
                        const struct region_summary *region)
{
    /* Ratios do not add up, and a sum that lacks a term is unknown. */
    size_t kept = 0;
    array_for_each (metric, &sum->metrics)
        array_for_each (more, &region->metrics)
            if (more->metric == metric->metric &&
                summary->metrics.items[metric->metric].kind != METRIC_DERIVED)
                sum->metrics.items[kept++] =
                    (struct region_metric){metric->metric, metric->value + more->value,
                                           metric->estimate ? metric->estimate : more->estimate};
    sum->metrics.count = kept;
}

static void add_region(const struct summary *summary, struct region_summary *sum,
                       const struct region_summary *region)
{
    if (!sum->calls)
        sum->mean_seconds = region->mean_seconds;
    else if (region->calls)
        sum->mean_seconds += (region->mean_seconds - sum->mean_seconds) * (double)region->calls /
                             (double)(sum->calls + region->calls);
    sum->calls += region->calls;
    sum->untraced += region->untraced;
    sum->open |= region->open;
    if (!sum->unknown)
        sum->unknown = region->unknown;
    sum->seconds += region->seconds;
    sum->exclusive_seconds += region->exclusive_seconds;
    sum->min_seconds = fmin(sum->min_seconds, region->min_seconds);
    sum->max_seconds = fmax(sum->max_seconds, region->max_seconds);
    sum->overhead_seconds += region->overhead_seconds;
    sum->joules += region->joules;
    sum->joules_bound += region->joules_bound;
    quality_add(&sum->energy_quality, &region->energy_quality);
    add_metrics(summary, sum, region);
    sum->threads = sum->ranks = (struct spread){0};
    sum->elapsed_seconds = sum->percent = NAN;
}

int summary_region(const struct summary *summary, const char *name, struct region_summary *sum)
{
    *sum = (struct region_summary){0};
    array_for_each (at, &summary->regions) {
        const struct region_summary *region = *at;
        if (!is_outermost_named(region, name))
            continue;
        if (sum->name) {
            add_region(summary, sum, region);
            continue;
        }
        *sum = *region;
        sum->metrics.items = NULL;
        sum->metrics.count = 0;
        array_for_each (metric, &region->metrics)
            *array_push(&sum->metrics) = *metric;
    }
    if (summary->region && strcmp(summary->region, name) == 0) {
        sum->elapsed_seconds = summary->region_seconds;
        sum->percent = 100 * sum->elapsed_seconds / summary->seconds;
    }
    return sum->name ? 0 : refuse_unknown(summary, name);
}
