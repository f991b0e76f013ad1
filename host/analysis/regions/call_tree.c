#include "analysis/regions/call_tree.h"

#include <sys/param.h>

#include "common/clock.h"

/* Whether the first `length` characters of `path` are the path of a region. */
static bool has_path(const struct region_summary *region, const char *path, size_t length)
{
    for (; region; region = region->parent) {
        size_t own = strlen(region->name);
        if (own > length || memcmp(path + length - own, region->name, own) != 0)
            return false;
        length -= own;
        if (region->parent && (length == 0 || path[--length] != '/'))
            return false;
    }
    return length == 0;
}

bool region_is_named(const struct region_summary *region, const char *name)
{
    return strcmp(region->name, name) == 0 || has_path(region, name, strlen(name));
}

static void free_node(struct call_node *node)
{
    free(node->costs.items);
    if (!node->is_shown)
        free(node->summary);
    free(node);
}

void call_tree_free(struct call_tree *tree)
{
    HASH_FREE(tree->nodes, free_node);
    free(tree->in_thread.items);
    free(tree->in_run.items);
}

struct call_node *call_tree_find(struct call_tree *tree, struct call_node *parent, const char *name)
{
    if (!parent->recent_child || parent->recent_child->key.name != name) {
        struct call_key key = {.parent = parent, .name = name};
        HASH_FIND(hh, tree->nodes, &key, sizeof key, parent->recent_child); // NOLINT: it is whole
    }
    return parent->recent_child;
}

struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent,
                                  const char *name)
{
    struct call_node *node = call_tree_find(tree, parent, name);
    if (node)
        return node;
    node = xcalloc(1, sizeof *node);
    node->key = (struct call_key){.parent = parent, .name = name};
    node->summary = xcalloc(1, sizeof *node->summary);
    *node->summary = (struct region_summary){
        .name = name,
        .kind = "region",
        .parent = parent->summary,
        .depth = parent->summary ? parent->summary->depth + 1 : 0,
    };
    node->in_focus =
        !tree->focus || parent->in_focus || region_is_named(node->summary, tree->focus);
    HASH_ADD(hh, tree->nodes, key, sizeof node->key, node);
    *(parent->last_child ? &parent->last_child->sibling : &parent->first_child) = node;
    return tree->newest = parent->last_child = node;
}

struct call_node *call_tree_next(const struct call_node *node)
{
    if (node->first_child)
        return node->first_child;
    while (node && !node->sibling)
        node = node->key.parent;
    return node ? node->sibling : NULL;
}

static void calls_add(struct calls *calls, const struct calls *more)
{
    if (calls->count == 0 || more->min_ns < calls->min_ns)
        calls->min_ns = more->min_ns;
    calls->max_ns = MAX(calls->max_ns, more->max_ns);
    calls->count += more->count;
    calls->ns += more->ns;
}

void call_tree_count(struct call_tree *tree, struct call_node *node, const struct calls *calls)
{
    if (calls->count == 0)
        return;
    if (node->thread_calls.count == 0)
        *array_push(&tree->in_thread) = node;
    calls_add(&node->thread_calls, calls);
    if (!calls->are_continuations)
        calls_add(&node->begun, calls);
}

void call_tree_end_thread(struct call_tree *tree, const char *label, double pair_ns)
{
    uint64_t focus_ns = 0;
    array_for_each (at, &tree->in_thread) {
        struct call_node *node = *at;
        uint64_t ns = node->thread_calls.ns;
        focus_ns += call_node_opens_focus(node) ? ns : 0;
        calls_add(&node->calls, &node->thread_calls);
        node->overhead_ns += (double)node->thread_calls.count * pair_ns;
        node->thread_calls = (struct calls){0};
        spread_add(&node->summary->threads, (double)ns / NS_PER_S, label);
        node->run_ns = MAX(node->run_ns, ns);
        if (!node->in_run)
            *array_push(&tree->in_run) = node;
        node->in_run = true;
    }
    tree->in_thread.count = 0;
    tree->focus_ns = MAX(tree->focus_ns, focus_ns);
}

/* A rank's time in a region is that of its slowest thread. */
void call_tree_end_run(struct call_tree *tree, const char *label)
{
    array_for_each (at, &tree->in_run) {
        struct call_node *node = *at;
        if (label)
            spread_add(&node->summary->ranks, (double)node->run_ns / NS_PER_S, label);
        node->in_run = false;
        node->run_ns = 0;
    }
    tree->in_run.count = 0;
}

struct cost *call_node_find_cost(const struct call_node *node, size_t metric)
{
    array_for_each (cost, &node->costs)
        if (cost->metric == metric)
            return cost;
    return NULL;
}

struct cost *call_node_cost(struct call_node *node, size_t metric)
{
    struct cost *cost = call_node_find_cost(node, metric);
    if (!cost)
        cost = array_push(&node->costs);
    cost->metric = metric;
    return cost;
}
