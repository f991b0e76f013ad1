#include "analysis/region_visit.h"

#include "common/call_table.h"

enum { MOST_CPU_POINTS = 1 << 18 };

void visit_free(struct visit *visit)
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
        return !visit->builder->is_job;
    }
}

void visit_choose_among(struct visit *visit, const struct sources *sources)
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

static int on_cpu_time(void *context, const struct trace_boundary *boundary)
{
    struct visit *visit = context;
    for (size_t i = 0; i < boundary->attribute_count; i++) {
        const struct trace_attribute *attribute = &boundary->attributes[i];
        if (attribute->type == TYPE_INT64 && strcmp(attribute->name, CALL_CPU_ATTRIBUTE) == 0)
            curve_add_point(&visit->cpu,
                            (struct curve_point){boundary->time + (uint64_t)visit->archive->shift,
                                                 (double)attribute->value.i});
    }
    return 0;
}

static int read_cpu_time(struct visit *visit)
{
    visit->cpu.most = MOST_CPU_POINTS;
    bool shares_any = false;
    array_for_each (source, &visit->chosen) {
        visit->shares[(*source)->curve.series->scope] = (*source)->shares;
        shares_any |= (*source)->shares != NULL;
    }
    struct trace_visitor visitor = {
        .context = visit, .enter = on_cpu_time, .leave = on_cpu_time, .wants_attributes = true};
    return shares_any ? trace_read_some(visit->archive->trace, &visit->thread, 1, &visitor) : 0;
}

int visit_walk(struct visit *visit, void (*finish)(void *visit, const struct call *call))
{
    int error = read_cpu_time(visit);
    if (error || visit->chosen.count == 0)
        return error;
    const struct summary_builder *builder = visit->builder;
    visit->walk = (struct call_walk){.tree = builder->tree,
                                     .names = visit->archive->regions,
                                     .span = builder->span,
                                     .context = visit,
                                     .finish = finish};
    return trace_read_some(
        visit->archive->trace, &visit->thread, 1,
        &(struct trace_visitor){
            .context = visit, .enter = on_enter, .leave = on_leave, .progress = visit->progress});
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

int visit_claim(struct visit *visit)
{
    return visit_walk(visit, claim_call);
}
