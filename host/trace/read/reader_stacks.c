/* Turns calling contexts into functions and stacks, and tells whose a stack sample is. */
#include "trace/read/reader_internal.h"

#include <math.h>

#include "model/stacks.h"

const struct trace_context *stacks_add_context(struct trace *trace,
                                               struct region_definition *region,
                                               struct trace_context context)
{
    if (!region->is_listed) {
        region->is_listed = true;
        region->function->index = trace->functions.count;
        *array_push(&trace->functions) = region->function;
    }
    struct trace_context *added = xcalloc(1, sizeof *added);
    *added = context;
    added->index = trace->contexts.count;
    added->function = region->function;
    added->region = region->is_sampled ? NULL : region->model;
    return *array_push(&trace->contexts) = added;
}

uint64_t stacks_period_ns(const char *generator, OTF2_InterruptGeneratorMode mode, OTF2_Base base,
                          int64_t exponent, uint64_t period)
{
    if (mode != OTF2_INTERRUPT_GENERATOR_MODE_TIME)
        return quirks_counts_nanoseconds(generator) ? period : 0;
    double ns = (double)period * pow(base == OTF2_BASE_BINARY ? 2 : 10, (double)exponent) * 1e9;
    return ns < 0x1p63 ? (uint64_t)llround(ns) : 0;
}

static struct trace_sampled_thread *
find_thread(struct trace *trace, const struct trace_location *location, int64_t pid, int64_t tid)
{
    struct known_thread_key key = {.holder = location, .pid = pid, .tid = tid};
    if (trace_is_ours(trace))
        key.holder = location->run;
    struct known_thread *known;
    HASH_FIND_OR_ADD(trace->reader->threads, key, key, known); // NOLINT: the key is whole
    if (known->thread.run)
        return &known->thread;
    const struct trace_process *process = location->process;
    known->thread = (struct trace_sampled_thread){
        .index = HASH_COUNT(trace->reader->threads) - 1,
        .pid = pid,
        .tid = tid,
        .name = process ? location->name : "",
        .process = process ? process->name : "",
        .run = location->run,
        .location = process ? location : NULL,
    };
    return &known->thread;
}

void stacks_take_attributes(struct trace *trace, struct trace_stack *stack,
                            const struct trace_attribute *attributes, size_t count)
{
    const struct trace_location *location = stack->location;
    stack->is_cut = false;
    if (stack->thread && count == 0)
        return;
    int64_t pid = location->process ? location->process->pid : -1, tid = location->tid;
    if (stack->thread) {
        pid = stack->thread->pid;
        tid = stack->thread->tid;
    }
    const char *name = NULL, *process = NULL;
    for (const struct trace_attribute *at = attributes; count--; at++) {
        if (at->type == TYPE_INT64 && strcmp(at->name, STACK_ATTRIBUTE_TID) == 0)
            tid = at->value.i;
        else if (at->type == TYPE_INT64 && strcmp(at->name, STACK_ATTRIBUTE_PID) == 0)
            pid = at->value.i;
        else if (at->type == TYPE_STRING && strcmp(at->name, STACK_ATTRIBUTE_THREAD) == 0)
            name = at->value.s;
        else if (at->type == TYPE_STRING && strcmp(at->name, STACK_ATTRIBUTE_PROCESS) == 0)
            process = at->value.s;
        else if (strcmp(at->name, STACK_ATTRIBUTE_CUT) == 0)
            stack->is_cut = true;
    }
    struct trace_sampled_thread *thread = find_thread(trace, location, pid, tid);
    if (name)
        thread->name = name;
    if (process)
        thread->process = process;
    stack->thread = thread;
}
