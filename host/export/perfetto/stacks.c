#include "export/perfetto/stacks.h"

#include "base/hash.h"

enum { SEQ_NEEDS_INCREMENTAL_STATE = 2, PID_BITS = 22, MOST_SPACED_RUNS = 511 };

struct interned_module {
    uint64_t id;
    UT_hash_handle hh;
};

static void write_interned(const struct perfetto_stacks *stacks, Perfetto__InternedData *data)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.interned_data = data;
    packet.has_sequence_flags = true;
    packet.sequence_flags = SEQ_NEEDS_INCREMENTAL_STATE;
    stacks->write(stacks->context, &packet);
}

static Perfetto__InternedString interned_string(uint64_t id, const char *text)
{
    Perfetto__InternedString string = PERFETTO__INTERNED_STRING__INIT;
    string.has_iid = true;
    string.iid = id;
    string.str = (char *)text;
    return string;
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
    Perfetto__InternedString name = interned_string(module->id, path + (*path == '/'));
    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
    mapping.has_iid = true;
    mapping.iid = module->id;
    mapping.n_path_string_ids = 1;
    mapping.path_string_ids = &module->id;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_mapping_paths = data.n_mappings = 1;
    data.mapping_paths = (Perfetto__InternedString *[]){&name};
    data.mappings = (Perfetto__Mapping *[]){&mapping};
    write_interned(stacks, &data);
    return module->id;
}

static uint64_t intern_frame(struct perfetto_stacks *stacks, const struct trace_function *function)
{
    uint64_t id = function->index + 1;
    if (stacks->has_frame[function->index])
        return id;
    stacks->has_frame[function->index] = true;
    Perfetto__InternedString name = interned_string(id, function->name);
    Perfetto__Frame frame = PERFETTO__FRAME__INIT;
    frame.has_iid = frame.has_function_name_id = frame.has_mapping_id = frame.has_rel_pc = true;
    frame.iid = frame.function_name_id = id;
    frame.mapping_id = intern_module(stacks, function->module);
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_function_names = data.n_frames = 1;
    data.function_names = (Perfetto__InternedString *[]){&name};
    data.frames = (Perfetto__Frame *[]){&frame};
    write_interned(stacks, &data);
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
    Perfetto__Callstack callstack = PERFETTO__CALLSTACK__INIT;
    callstack.has_iid = true;
    callstack.iid = id;
    callstack.n_frame_ids = depth;
    callstack.frame_ids = frames;
    for (const struct trace_context *at = leaf; at; at = at->parent)
        frames[--depth] = intern_frame(stacks, at->function);
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_callstacks = 1;
    data.callstacks = (Perfetto__Callstack *[]){&callstack};
    write_interned(stacks, &data);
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
    while (stacks->named.count <= sampled->index)
        (void)array_push(&stacks->named);
    if (stacks->named.items[sampled->index] == sampled->process)
        return;
    stacks->named.items[sampled->index] = sampled->process;
    const char *rank = facts_text(&sampled->run->facts, FACT_JOB_RANK);
    AUTO_FREE char *name =
        rank ? xasprintf("%s (rank %s)", sampled->process, rank) : xstrdup(sampled->process);
    Perfetto__ProcessTree__Process process = PERFETTO__PROCESS_TREE__PROCESS__INIT;
    process.has_pid = true;
    process.pid = pid;
    process.n_cmdline = 1;
    process.cmdline = &name;
    Perfetto__ProcessTree__Thread thread = PERFETTO__PROCESS_TREE__THREAD__INIT;
    thread.has_tid = thread.has_tgid = true;
    thread.tid = tid;
    thread.tgid = pid;
    thread.name = (char *)sampled->name;
    Perfetto__ProcessTree tree = PERFETTO__PROCESS_TREE__INIT;
    tree.n_processes = tree.n_threads = 1;
    tree.processes = (Perfetto__ProcessTree__Process *[]){&process};
    tree.threads = (Perfetto__ProcessTree__Thread *[]){&thread};
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.has_timestamp = true;
    packet.timestamp = stack->time;
    packet.process_tree = &tree;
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
    Perfetto__PerfSample sample = PERFETTO__PERF_SAMPLE__INIT;
    sample.has_pid = sample.has_tid = sample.has_callstack_iid = true;
    sample.pid = (uint32_t)pid;
    sample.tid = (uint32_t)tid;
    sample.callstack_iid = intern_stack(stacks, stack->context);
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.has_timestamp = packet.has_sequence_flags = true;
    packet.timestamp = stack->time;
    packet.sequence_flags = SEQ_NEEDS_INCREMENTAL_STATE;
    packet.perf_sample = &sample;
    stacks->write(stacks->context, &packet);
}

void perfetto_stacks_free(struct perfetto_stacks *stacks)
{
    free(stacks->has_frame);
    free(stacks->has_stack);
    HASH_FREE(stacks->modules, free);
    free(stacks->named.items);
}
