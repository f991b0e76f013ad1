/* Turns definitions into metrics, runs, processes and threads. */
#include "trace/read/reader_internal.h"

/* The metrics of one name: more than one only if they differ in origin, unit, mode or the like. */
struct metric_name {
    UT_hash_handle hh;
    ARRAY(struct metric *) metrics;
};

bool model_same_meaning(const struct metric *a, const struct metric *b)
{
    return strcmp(a->unit, b->unit) == 0 && metric_same_format(a, b);
}

static struct metric_name *find_name(const struct trace *trace, const char *name)
{
    struct metric_name *found;
    HASH_FIND_STR(trace->reader->metric_names, name, found);
    return found;
}

static struct metric *add_to_name(struct trace *trace, struct metric_name *name,
                                  const struct metric *metric)
{
    struct metric *added = xcalloc(1, sizeof *added);
    *added = *metric;
    added->index = trace->metrics.count;
    *array_push(&trace->metrics) = added;
    *array_push(&name->metrics) = added;
    return added;
}

const struct metric *model_add_metric(struct trace *trace, const struct metric *metric)
{
    struct metric_name *name = find_name(trace, metric->name);
    if (!name) {
        name = xcalloc(1, sizeof *name);
        HASH_ADD_KEYPTR(hh, trace->reader->metric_names, metric->name, strlen(metric->name), name);
    }
    array_for_each (known, &name->metrics)
        if (model_same_meaning(*known, metric))
            return *known;
    return add_to_name(trace, name, metric);
}

bool model_name_is_ambiguous(const struct trace *trace, const char *name)
{
    return find_name(trace, name)->metrics.count > 1;
}

struct metric *model_metric_from(struct trace *trace, const struct metric *member,
                                 struct metric_origin origin)
{
    struct metric_name *name = find_name(trace, member->stored_name);
    array_for_each (known, &name->metrics)
        if (model_same_meaning(*known, member) &&
            metric_origins_agree(&(*known)->origin, &origin)) {
            if (!(*known)->origin.source)
                (*known)->origin = origin;
            return *known;
        }
    struct metric *added = add_to_name(trace, name, member);
    added->origin = origin;
    added->is_peak = false;
    return added;
}

const struct trace_class *model_add_class(struct trace *trace, const struct metric *const *metrics,
                                          size_t count)
{
    for (size_t i = 0; trace->reader->archive_count > 1 && i < trace->classes.count; i++) {
        const struct trace_class *known = trace->classes.items[i];
        if (count && known->metrics.count == count &&
            memcmp(known->metrics.items, metrics, count * sizeof *metrics) == 0)
            return known;
    }
    struct trace_class *added = xcalloc(1, sizeof *added);
    added->index = trace->classes.count;
    for (size_t i = 0; i < count; i++)
        *array_push(&added->metrics) = metrics[i];
    return *array_push(&trace->classes) = added;
}

const struct trace_class *trace_add_class(struct trace *trace, const struct metric *metric)
{
    metric = model_add_metric(trace, metric);
    return model_add_class(trace, &metric, 1);
}

struct shared_region {
    const struct trace_region *region;
    UT_hash_handle hh;
};

const struct trace_region *model_add_region(struct trace *trace, const char *name)
{
    struct shared_region *shared;
    HASH_FIND_STR(trace->reader->regions, name, shared);
    if (shared)
        return shared->region;
    struct trace_region *region = xcalloc(1, sizeof *region);
    *region = (struct trace_region){.index = trace->regions.count, .name = name};
    if (trace->reader->archive_count > 1) {
        shared = xcalloc(1, sizeof *shared);
        shared->region = region;
        HASH_ADD_KEYPTR(hh, trace->reader->regions, name, strlen(name), shared);
    }
    return *array_push(&trace->regions) = region;
}

const struct metric *model_find_metric(const struct trace *trace, const char *name)
{
    const struct metric_name *found = find_name(trace, name);
    return found ? found->metrics.items[0] : NULL;
}

const struct definition *model_host_node(const struct definition *node)
{
    while (node && !node->node.is_host)
        node = node->node.parent;
    return node;
}

static const char *host_of(const struct definition *group)
{
    const struct definition *node = group ? group->group.node : NULL;
    const struct definition *host = model_host_node(node);
    if (host)
        return host->name;
    return node ? node->name : "";
}

static struct trace_run *add_run(struct trace *trace, struct definition *group)
{
    struct trace_run *run = xcalloc(1, sizeof *run);
    run->index = trace->runs.count;
    run->host = host_of(group);
    if (group && group->group.is_run) {
        run->facts = group->group.facts;
        group->group.facts = (struct facts){0};
    }
    run->started = (uint64_t)facts_number(&run->facts, FACT_STARTED, (int64_t)trace->start);
    run->ended = (uint64_t)facts_number(&run->facts, FACT_ENDED, (int64_t)trace->end);
    if (run->ended < run->started)
        run->ended = run->started;
    run->started += trace->reader->archive->shift;
    run->ended += trace->reader->archive->shift;
    *array_push(&trace->runs) = run;
    return run;
}

static void add_process(struct trace *trace, struct definition *group, struct trace_run *first_run)
{
    const struct definition *creator =
        definition_find(trace->reader, DEF_GROUP, group->group.creator);
    group->group.run = creator && creator->group.run ? creator->group.run : first_run;
    struct trace_process *process = xcalloc(1, sizeof *process);
    *process = (struct trace_process){
        .index = trace->processes.count,
        .name = group->name,
        .host = host_of(group),
        .pid = group->group.pid,
        .mpi_rank = group->group.mpi_rank,
        .run = group->group.run,
    };
    /* As a GPU's context is. */
    if (process->mpi_rank < 0 && creator)
        process->mpi_rank = creator->group.mpi_rank;
    *array_push(&trace->processes) = group->group.process = process;
}

void model_link(struct trace *trace)
{
    size_t first = trace->runs.count;
    const struct definition_table *groups = &trace->reader->archive->definitions[DEF_GROUP];
    array_for_each (group, groups)
        if ((*group)->group.is_run)
            (*group)->group.run = add_run(trace, *group);
    if (trace->runs.count == first)
        add_run(trace, groups->count ? groups->items[0] : NULL);
    array_for_each (group, groups)
        if (!(*group)->group.is_run)
            add_process(trace, *group, trace->runs.items[first]);

    array_for_each (at, &trace->reader->archive->definitions[DEF_LOCATION]) {
        const struct definition *group = (*at)->location.group;
        struct trace_location *location = (*at)->location.model;
        location->host = host_of(group);
        location->process = group ? group->group.process : NULL;
        location->run = group ? group->group.run : trace->runs.items[first];
    }
}

static void free_metric_name(struct metric_name *name)
{
    free(name->metrics.items);
    free(name);
}

void model_free(struct trace *trace)
{
    HASH_FREE(trace->reader->metric_names, free_metric_name);
    HASH_FREE(trace->reader->regions, free);
    HASH_FREE(trace->reader->threads, free);
    HASH_CLEAR(hh, trace->reader->series);
    texts_free(&trace->reader->texts);
    array_for_each (run, &trace->runs)
        free((*run)->facts.items);
    array_for_each (location, &trace->locations) {
        free((*location)->calls.items);
        free((*location)->series.items);
    }
    array_for_each (metric_class, &trace->classes)
        free((*metric_class)->metrics.items);
    array_free_each(&trace->runs);
    array_free_each(&trace->processes);
    array_free_each(&trace->locations);
    array_free_each(&trace->metrics);
    array_free_each(&trace->classes);
    array_free_each(&trace->regions);
    array_free_each(&trace->series);
    array_free_each(&trace->contexts);
    free(trace->functions.items);
}
