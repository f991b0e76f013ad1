#include "export/perfetto/stacks.h"

#include "base/hash.h"

enum { SEQ_NEEDS_INCREMENTAL_STATE = 2, PID_BITS = 22, MOST_SPACED_RUNS = 511 };

/* A repeated field that holds one message. */
#define ONE(field, message)                                                                        \
    .n_##field = 1, .field = (__typeof__(message) *[])                                             \
    {                                                                                              \
        &(message)                                                                                 \
    }

struct interned_module {
    uint64_t id;
    UT_hash_handle hh;
};

static void write_interned(const struct perfetto_stacks *stacks, Perfetto__InternedData data)
{
    Perfetto__TracePacket packet = {MESSAGE(trace_packet), .interned_data = &data,
                                    .has_sequence_flags = true,
                                    .sequence_flags = SEQ_NEEDS_INCREMENTAL_STATE};
    stacks->write(stacks->context, &packet);
}

static uint64_t intern_module(struct perfetto_stacks *stacks, const char *path)
{
    struct interned_module *module;
    HASH_FIND_STR(stacks->modules, path, module);
    if (module)
        return module->id;
    module = xcalloc(1, sizeof *module);
    module->id = HASH_COUNT(stacks->modules) + 1;
    HASH_ADD_KEYPTR(hh, stacks->modules, path, strlen(path), module);

    /* Perfetto puts a slash before each piece of a path. */
    Perfetto__InternedString name = {MESSAGE(interned_string), .iid = module->id,
                                     .str = (char *)path + (*path == '/')};
    Perfetto__Mapping mapping = {MESSAGE(mapping), .iid = module->id, .n_path_string_ids = 1,
                                 .path_string_ids = &module->id};
    Perfetto__InternedData data = {MESSAGE(interned_data), ONE(mapping_paths, name),
                                   ONE(mappings, mapping)};
    write_interned(stacks, data);
    return module->id;
}

static uint64_t intern_frame(struct perfetto_stacks *stacks, const struct trace_function *function)
{
    uint64_t id = function->index + 1;
    if (stacks->has_frame[function->index])
        return id;
    stacks->has_frame[function->index] = true;
    Perfetto__InternedString name = {MESSAGE(interned_string), .iid = id,
                                     .str = (char *)function->name};
    Perfetto__Frame frame = {MESSAGE(frame), .iid = id, .function_name_id = id,
                             .mapping_id = intern_module(stacks, function->module)};
    Perfetto__InternedData data = {MESSAGE(interned_data), ONE(function_names, name),
                                   ONE(frames, frame)};
    write_interned(stacks, data);
    return id;
}

static uint64_t intern_stack(struct perfetto_stacks *stacks, const struct trace_context *leaf)
{
    uint64_t id = leaf->index + 1;
    if (stacks->has_stack[leaf->index])
        return id;
    stacks->has_stack[leaf->index] = true;
    size_t depth = 0;
    for (const struct trace_context *at = leaf; at; at = at->parent)
        depth++;
    AUTO_FREE uint64_t *frames = xcalloc(depth, sizeof *frames);
    Perfetto__Callstack callstack = {MESSAGE(callstack), .iid = id, .n_frame_ids = depth,
                                     .frame_ids = frames};
    for (const struct trace_context *at = leaf; at; at = at->parent)
        frames[--depth] = intern_frame(stacks, at->function);
    write_interned(stacks,
                   (Perfetto__InternedData){MESSAGE(interned_data), ONE(callstacks, callstack)});
    return id;
}

/* A sample needs ids. Those of several hosts are kept apart, and unknown ones are made up. */
static int32_t task_id(const struct perfetto_stacks *stacks, const struct trace_run *run,
                       int64_t id, size_t index)
{
    size_t low = (id > 0 ? (size_t)id : index + 1) % (1 << PID_BITS);
    size_t high = stacks->one_host ? 0 : run->index % MOST_SPACED_RUNS + 1;
    return (int32_t)(high << PID_BITS | low);
}

static void name_thread(struct perfetto_stacks *stacks, const struct trace_stack *stack,
                        int32_t pid, int32_t tid)
{
    const struct trace_sampled_thread *sampled = stack->thread;
    const char **named = array_at(&stacks->named, sampled->index);
    if (*named == sampled->process)
        return;
    *named = sampled->process;
    const char *rank = facts_text(&sampled->run->facts, FACT_JOB_RANK);
    AUTO_FREE char *name =
        rank ? xasprintf("%s (rank %s)", sampled->process, rank) : xstrdup(sampled->process);
    Perfetto__ProcessTree__Process process = {MESSAGE(process_tree__process), .pid = pid,
                                              .n_cmdline = 1, .cmdline = &name};
    Perfetto__ProcessTree__Thread thread = {MESSAGE(process_tree__thread), .tid = tid, .tgid = pid,
                                            .name = (char *)sampled->name};
    Perfetto__ProcessTree tree = {MESSAGE(process_tree), ONE(processes, process),
                                  ONE(threads, thread)};
    Perfetto__TracePacket packet = {MESSAGE(trace_packet), .has_timestamp = true,
                                    .timestamp = stack->time, .process_tree = &tree};
    stacks->write(stacks->context, &packet);
}

void perfetto_stacks_write(struct perfetto_stacks *stacks, const struct trace_stack *stack)
{
    if (!stacks->has_stack) {
        stacks->has_frame = xcalloc(stacks->trace->functions.count, sizeof *stacks->has_frame);
        stacks->has_stack = xcalloc(stacks->trace->contexts.count, sizeof *stacks->has_stack);
    }
    const struct trace_sampled_thread *thread = stack->thread;
    size_t process_index = thread->location ? thread->location->process->index : 0;
    int32_t pid = task_id(stacks, thread->run, thread->pid, process_index);
    int32_t tid =
        task_id(stacks, thread->run, thread->tid, stacks->trace->processes.count + thread->index);
    name_thread(stacks, stack, pid, tid);
    Perfetto__PerfSample sample = {MESSAGE(perf_sample), .pid = (uint32_t)pid, .tid = (uint32_t)tid,
                                   .callstack_iid = intern_stack(stacks, stack->context)};
    Perfetto__TracePacket packet = {MESSAGE(trace_packet),
                                    .has_timestamp = true,
                                    .timestamp = stack->time,
                                    .has_sequence_flags = true,
                                    .sequence_flags = SEQ_NEEDS_INCREMENTAL_STATE,
                                    .perf_sample = &sample};
    stacks->write(stacks->context, &packet);
}

void perfetto_stacks_free(struct perfetto_stacks *stacks)
{
    free(stacks->has_frame);
    free(stacks->has_stack);
    HASH_FREE(stacks->modules, free);
    free(stacks->named.items);
}
