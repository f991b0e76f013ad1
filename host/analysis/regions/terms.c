#include "analysis/regions/costs.h"

#include <stdlib.h>

#include "common/clock.h"

/* Calls of a millisecond are all in the timeline. Much shorter ones leave no trace in a counter. */
static bool can_be_fitted(const struct call_node *node)
{
    uint64_t least_ns = node->summary->untraced ? NS_PER_MS : 250 * NS_PER_US;
    return node->in_focus && node->calls.count && node->calls.ns / node->calls.count >= least_ns;
}

static int longest_first(const void *left, const void *right)
{
    const struct call_node *a = *(struct call_node *const *)left;
    const struct call_node *b = *(struct call_node *const *)right;
    if (a->calls.ns != b->calls.ns)
        return COMPARE(b->calls.ns, a->calls.ns);
    if (a->summary->depth != b->summary->depth)
        return COMPARE(a->summary->depth, b->summary->depth);
    return strcmp(a->key.name, b->key.name);
}

struct terms terms_choose(struct call_tree *tree)
{
    ARRAY(struct call_node *) candidates = {0};
    for (struct call_node *node = tree->nodes; node; node = node->hh.next)
        if (can_be_fitted(node))
            *array_push(&candidates) = node;
    array_sort(&candidates, longest_first);
    struct terms terms = {.count = TERM_FIRST_REGION};
    for (size_t i = 0; i < candidates.count && terms.count < MOST_TERMS; i++) {
        struct call_node *node = candidates.items[i];
        if (!call_node_opens_focus(node) && node->key.parent->term == TERM_OUTSIDE)
            continue;
        node->term = (uint8_t)terms.count++;
        terms.nodes[node->term] = node;
        terms.parents[node->term] = node->key.parent->term;
    }
    free(candidates.items);
    return terms;
}

/* The regions that have no term were part of their parent's, and change as that does. */
static void pass_on(const struct call_node *parent, const struct cost *cost)
{
    double sampled = cost->sampled, shift = cost->correction.shift;
    for (const struct call_node *node = parent->first_child; node; node = node->sibling) {
        const struct cost *inner = node->term ? call_node_find_cost(node, cost->metric) : NULL;
        sampled -= inner ? inner->sampled : 0;
        shift -= inner ? inner->correction.shift : 0;
    }
    double change = sampled > 0 ? fmax(-1, shift / sampled) : 0;
    for (const struct call_node *node = parent->first_child; node; node = node->sibling) {
        struct cost *inner = node->term ? NULL : call_node_find_cost(node, cost->metric);
        if (!inner)
            continue;
        inner->correction.shift = change * inner->sampled;
        inner->rate_sum *= 1 + change;
    }
}

void terms_apply_corrections(struct call_tree *tree)
{
    for (struct call_node *node = tree->nodes; node; node = node->hh.next) {
        array_for_each (cost, &node->costs) {
            pass_on(node, cost);
            if (cost->correction.shift != 0)
                cost->sampled = fmax(0, cost->sampled + cost->correction.shift);
        }
    }
}
