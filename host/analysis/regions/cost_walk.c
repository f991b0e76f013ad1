#include "analysis/regions/costs.h"

#include "common/call_table.h"

enum { MOST_CPU_POINTS = 1 << 18 };

void cost_walk_free(struct cost_walk *walk)
{
    free(walk->chosen.items);
    free(walk->batched.items);
    curve_free(&walk->cpu);
}

static bool covers_thread(const struct cost_walk *walk, const struct cost_curve *counter)
{
    const struct trace_series *series = counter->curve.series;
    if (counter->curve.points.count < 2 || (walk->has_children && series->scope < SCOPE_RUN))
        return false;
    switch (series->scope) {
    case SCOPE_THREAD:
        return series->thread == walk->thread;
    case SCOPE_PROCESS:
        return series->process == walk->thread->process;
    case SCOPE_RUN:
        return true;
    case SCOPE_HOST:
        return strcmp(series->host, walk->thread->host) == 0;
    default:
        /* Other hosts of a job would have to share it too. */
        return !walk->builder->is_job;
    }
}

void cost_walk_choose_among(struct cost_walk *walk, const struct cost_curves *curves)
{
    array_for_each (counter, curves) {
        if (!covers_thread(walk, counter))
            continue;
        struct cost_curve **rival = NULL;
        array_for_each (chosen, &walk->chosen)
            rival = (*chosen)->metric == counter->metric ? chosen : rival;
        if (!rival)
            *array_push(&walk->chosen) = counter;
        else if (counter->curve.series->scope < (*rival)->curve.series->scope)
            *rival = counter;
    }
}

static int on_cpu_time(void *context, const struct trace_boundary *boundary)
{
    struct cost_walk *walk = context;
    for (size_t i = 0; i < boundary->attribute_count; i++) {
        const struct trace_attribute *attribute = &boundary->attributes[i];
        if (attribute->type == TYPE_INT64 && strcmp(attribute->name, CALL_CPU_ATTRIBUTE) == 0)
            curve_add_point(&walk->cpu,
                            (struct curve_point){boundary->time, (double)attribute->value.i});
    }
    return 0;
}

static int read_cpu_time(struct cost_walk *walk)
{
    walk->cpu.most = MOST_CPU_POINTS;
    bool shares_any = false;
    array_for_each (counter, &walk->chosen) {
        walk->shares[(*counter)->curve.series->scope] = (*counter)->shares;
        shares_any |= (*counter)->shares != NULL;
    }
    struct trace_visitor visitor = {
        .context = walk, .enter = on_cpu_time, .leave = on_cpu_time, .wants_attributes = true};
    return shares_any ? trace_read_some(walk->builder->trace, &walk->thread, 1, &visitor) : 0;
}

int cost_walk_calls(struct cost_walk *walk, void (*finish)(void *walk, const struct call *call))
{
    int error = read_cpu_time(walk);
    if (error || walk->chosen.count == 0)
        return error;
    return call_walk_thread(walk->builder, walk->thread, finish, walk, walk->progress);
}

static void claim_until(struct cost_walk *walk, uint64_t end, bool is_in_region)
{
    const struct shares *done[SCOPE_ONCE + 1];
    size_t count = 0;
    array_for_each (counter, &walk->chosen) {
        bool is_new = (*counter)->shares && !(*counter)->among->is_divided;
        for (size_t i = 0; i < count; i++)
            is_new &= done[i] != (*counter)->shares;
        if (!is_new)
            continue;
        done[count++] = (*counter)->shares;
        shares_claim((*counter)->shares, &walk->cpu, walk->claimed, end, is_in_region);
    }
    walk->claimed = end;
}

/* A thread keeps its share between its calls too, unless one region is to get all. */
static void claim_call(void *context, const struct call *call)
{
    struct cost_walk *walk = context;
    if (!call_node_opens_focus(call->node))
        return;
    if (walk->claimed && !walk->builder->tree->focus)
        claim_until(walk, call->begin, false);
    walk->claimed = call->begin;
    claim_until(walk, call->end, true);
}

int cost_walk_claim(struct cost_walk *walk)
{
    return cost_walk_calls(walk, claim_call);
}
