/* The call tree, and its samples by time, process and region, thinned out until they fit a page. */
#include "report/html_data.h"

#include <stdlib.h>

enum {
    MOST_NODES = 20000,
    MOST_NAME_BYTES = 500000,
    MOST_CELLS = 24000, /* on each axis */
    FEWEST_SLICES = 128,
};

struct stack_cell {
    int64_t group[2];                /* a slice; a rank and a pid; or a row of the regions */
    const struct profile_node *node; /* NULL above the roots */
    bool is_folded;                  /* its samples ended in callees that are left out */
    double weight, joules;
};

struct stack_cells {
    struct stack_cell *items;
    size_t count;
};

struct stack_tree {
    const struct summary *shown;
    uint64_t least;  /* the samples of a node that is kept */
    size_t *numbers; /* by profile_node.index: its place on the page, from 1 */
};

static bool tree_fits(const struct profile *profile, uint64_t least)
{
    AUTO_FREE bool *is_named = xcalloc(profile->functions.count, sizeof *is_named);
    size_t nodes = 0, bytes = 0;
    array_for_each (node, &profile->nodes) {
        const struct profile_function *function = (*node)->function;
        if ((*node)->total.samples < least)
            continue;
        nodes++;
        if (!is_named[function->index])
            bytes += html_cut_length(function->name) + html_cut_length(function->module) + 8;
        is_named[function->index] = true;
    }
    return nodes <= MOST_NODES && bytes <= MOST_NAME_BYTES;
}

static void write_tree(struct json_writer *json, struct stack_tree *tree)
{
    const struct profile *profile = &tree->shown->profile;
    AUTO_FREE size_t *places = xcalloc(profile->functions.count, sizeof *places);
    ARRAY(const struct profile_function *) functions = {0};
    size_t count = 0;
    json_begin_array(json, "nodes");
    array_for_each (at, &profile->nodes) {
        const struct profile_node *node = *at;
        if (node->total.samples < tree->least)
            continue;
        tree->numbers[node->index] = ++count;
        if (!places[node->function->index]) {
            *array_push(&functions) = node->function;
            places[node->function->index] = functions.count;
        }
        json_write_integer(json, NULL, node->parent ? tree->numbers[node->parent->index] : 0);
        json_write_integer(json, NULL, places[node->function->index] - 1);
    }
    json_end_array(json);
    json_begin_array(json, "functions");
    array_for_each (function, &functions) {
        json_begin_array(json, NULL);
        html_write_cut(json, NULL, (*function)->name);
        html_write_cut(json, NULL, (*function)->module);
        json_end_array(json);
    }
    json_end_array(json);
    free(functions.items);
}

static int compare_groups(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    size_t i = a[0] == b[0];
    return COMPARE(a[i], b[i]);
}

static size_t place_of(const struct stack_cell *cell)
{
    return 2 * (cell->node ? cell->node->index + 1 : 0) + cell->is_folded;
}

static int compare_cells(const void *left, const void *right)
{
    const struct stack_cell *a = left, *b = right;
    int order = compare_groups(a->group, b->group);
    return order ? order : COMPARE(place_of(a), place_of(b));
}

static void fold_and_join(struct stack_cells *cells, uint64_t least)
{
    if (!cells->items)
        return;
    array_for_each (cell, cells)
        for (; cell->node && cell->node->total.samples < least; cell->node = cell->node->parent)
            cell->is_folded = true;
    array_sort(cells, compare_cells);
    struct stack_cell *last = cells->items;
    for (const struct stack_cell *cell = last + 1; cell < cells->items + cells->count; cell++) {
        if (compare_cells(cell, last) == 0) {
            last->weight += cell->weight;
            last->joules += cell->joules;
        } else {
            *++last = *cell;
        }
    }
    cells->count = (size_t)(last - cells->items) + 1;
}

/* In periods, or in samples if they were not taken by time. */
static void add_cell(struct stack_cells *cells, const struct profile *profile,
                     const struct breakdown_cell *cell, int64_t first, int64_t second)
{
    double periods = cell->seconds / profile->period_seconds;
    *array_push(cells) = (struct stack_cell){
        .group = {first, second},
        .node = cell->key.node,
        .weight = isfinite(periods) ? periods : (double)cell->samples,
        .joules = cell->joules,
    };
}

/* Each group is its two numbers, then a node, a weight and perhaps joules for each cell. */
static void write_cells(struct json_writer *json, const char *key, const struct stack_tree *tree,
                        struct stack_cells *cells)
{
    const struct profile *profile = &tree->shown->profile;
    uint64_t least = tree->least;
    fold_and_join(cells, least);
    while (cells->count > MOST_CELLS && least <= profile->all.samples)
        fold_and_join(cells, least *= 2);

    json_begin_array(json, key);
    for (size_t i = 0; i < cells->count;) {
        const int64_t *group = cells->items[i].group;
        json_begin_array(json, NULL);
        json_write_integer(json, NULL, group[0]);
        json_write_integer(json, NULL, group[1]);
        for (; i < cells->count && compare_groups(cells->items[i].group, group) == 0; i++) {
            const struct stack_cell *cell = &cells->items[i];
            int64_t number = cell->node ? (int64_t)tree->numbers[cell->node->index] : 0;
            json_write_integer(json, NULL, cell->is_folded ? -1 - number : number);
            html_write_number(json, NULL, cell->weight);
            if (profile->has_energy)
                html_write_number(json, NULL, cell->joules);
        }
        json_end_array(json);
    }
    json_end_array(json);
    free(cells->items);
}

static void write_by_slice(struct json_writer *json, const struct stack_tree *tree)
{
    const struct profile *profile = &tree->shown->profile;
    struct stack_cells cells = {0};
    array_for_each (cell, &profile->breakdown.cells[BY_SLICE])
        add_cell(&cells, profile, cell, (int64_t)cell->key.slice, 0);
    fold_and_join(&cells, tree->least);
    size_t slices = BREAKDOWN_SLICES >> profile->breakdown.slice_shift;
    for (; cells.count > MOST_CELLS && slices > FEWEST_SLICES; slices /= 2) {
        array_for_each (cell, &cells)
            cell->group[0] /= 2;
        fold_and_join(&cells, tree->least);
    }
    json_write_integer(json, "slices", slices);
    write_cells(json, "by_slice", tree, &cells);
}

/* The processes that the page does not list are one, with the pid 0. */
static void write_by_process(struct json_writer *json, const struct stack_tree *tree)
{
    const struct summary *shown = tree->shown;
    size_t count = 0, most = shown->tasks.processes.count + shown->processes.count;
    AUTO_FREE int64_t *listed = xcalloc(most, 2 * sizeof *listed);
    array_for_each (process, &shown->tasks.processes) {
        listed[2 * count] = process->origin.rank;
        listed[2 * count++ + 1] = process->process.pid;
    }
    array_for_each (process, &shown->processes) {
        listed[2 * count] = process->rank;
        listed[2 * count++ + 1] = process->pid;
    }
    qsort(listed, count, 2 * sizeof *listed, compare_groups);
    struct stack_cells cells = {0};
    array_for_each (cell, &shown->profile.breakdown.cells[BY_PROCESS]) {
        int64_t group[] = {cell->key.rank, cell->key.pid};
        bool is_listed = bsearch(group, listed, count, sizeof group, compare_groups);
        add_cell(&cells, &shown->profile, cell, group[0], is_listed ? group[1] : 0);
    }
    write_cells(json, "by_process", tree, &cells);
}

static void write_by_region(struct json_writer *json, const struct stack_tree *tree)
{
    const struct summary *shown = tree->shown;
    struct stack_cells cells = {0};
    array_for_each (cell, &shown->profile.breakdown.cells[BY_REGION])
        for (size_t row = 0; row < shown->regions.count; row++)
            if (shown->regions.items[row] == cell->key.region)
                add_cell(&cells, &shown->profile, cell, (int64_t)row, 0);
    write_cells(json, "by_region", tree, &cells);
}

void html_stacks(struct json_writer *json, const struct summary *shown)
{
    const struct profile *profile = &shown->profile;
    if (profile->all.samples == 0)
        return;
    AUTO_FREE size_t *numbers = xcalloc(profile->nodes.count, sizeof *numbers);
    struct stack_tree tree = {.shown = shown, .least = 1, .numbers = numbers};
    while (!tree_fits(profile, tree.least))
        tree.least *= 2;
    json_begin_object(json, "stacks");
    json_write_bool(json, "has_energy", profile->has_energy);
    write_tree(json, &tree);
    write_by_slice(json, &tree);
    write_by_process(json, &tree);
    write_by_region(json, &tree);
    json_end_object(json);
}
