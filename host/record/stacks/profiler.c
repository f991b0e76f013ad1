#include "record/stacks/profiler.h"

#include <string.h>

#include "common/clock.h"
#include "record/stacks/unwind.h"

/* Past these, the tables begin anew, so that memory stays flat. */
enum { MOST_KNOWN_CONTEXTS = 1 << 18, MOST_KNOWN_SITES = 1 << 17 };

struct known_context {
    struct context_identity {
        uint32_t parent;
        uint32_t function;
        uint64_t line;
        const char *file;
    } key;
    uint32_t id;
    UT_hash_handle hh;
};

struct unwound_stack {
    const struct code_site *frames[STACK_DEEPEST]; /* the leaf first */
    size_t depth;
    bool is_whole;
};

void profiler_init(struct stack_profiler *profiler, struct channel *channel,
                   struct symbols_process *symbols, enum lines_effort leaf_lines)
{
    *profiler = (struct stack_profiler){
        .channel = channel,
        .code = {.channel = channel, .symbols = symbols, .leaf_lines = leaf_lines},
        .tasks.code = &profiler->code,
    };
}

static struct unwind_cursor cursor_of(const struct perf_stack_sample *sample)
{
    struct unwind_cursor cursor = {.stack = sample->stack, .stack_size = sample->stack_size};
#if defined(__aarch64__)
    memcpy(cursor.registers, sample->registers, sizeof cursor.registers);
    cursor.pc = sample->registers[REGISTER_COUNT];
#else
    static const uint8_t dwarf_numbers[] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                            8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < SAMPLED_REGISTER_COUNT; i++)
        cursor.registers[dwarf_numbers[i]] = sample->registers[i];
    cursor.pc = cursor.registers[REGISTER_RETURN];
#endif
    cursor.stack_start = cursor.registers[REGISTER_SP];
    return cursor;
}

static void unwind(struct stack_profiler *profiler, struct sampled_process *process,
                   const struct perf_stack_sample *sample, struct unwound_stack *stack)
{
    struct unwind_cursor cursor = cursor_of(sample);
    if (!address_space_find(&process->space, cursor.pc)) {
        /* During exec, the registers are still those of the program before. */
        if ((sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
            return;
        sampled_reread_maps(&profiler->tasks, process);
    }
    uint64_t address = cursor.pc, offset;
    while (stack->depth < STACK_DEEPEST) {
        struct code_module *module = sampled_module_at(&profiler->tasks, process, address, &offset);
        if (!module && stack->depth)
            return;
        const struct code_site *site = code_site_at(&profiler->code, module, offset, !stack->depth);
        stack->frames[stack->depth++] = site;
        stack->is_whole = site->rule == RULE_OUTERMOST;
        if (stack->is_whole || site->rule == RULE_NONE ||
            !unwind_step(&cursor, site->steps, site->step_count))
            return;
        /* A return address may already belong to the next line or function. */
        address = site->rule == RULE_SIGNAL ? cursor.pc : cursor.pc - 1;
    }
}

static uint32_t find_context(struct stack_profiler *profiler, uint32_t parent,
                             const struct code_site *site)
{
    struct context_identity key = {
        .parent = parent, .function = site->function, .line = site->line, .file = site->file};
    struct known_context *context;
    HASH_FIND_OR_ADD(profiler->contexts, key, key, context); // NOLINT: the key is whole
    if (context->id)
        return context->id;
    context->id = ++profiler->context_count;
    struct record_context record = {
        .header.type = RECORD_CONTEXT,
        .parent = parent,
        .function = site->function,
        .line = site->line,
    };
    channel_record(profiler->channel, &record.header, sizeof record,
                   (const char *[]){site->file, NULL});
    return context->id;
}

static void define_thread(struct stack_profiler *profiler, struct sampled_thread *thread)
{
    struct record_stack_thread record = {
        .header.type = RECORD_STACK_THREAD, .pid = thread->process->pid, .tid = thread->tid};
    channel_record(profiler->channel, &record.header, sizeof record,
                   (const char *[]){thread->name, thread->process->name, NULL});
    thread->is_in_journal = true;
}

static void take_sample(struct stack_profiler *profiler, const struct batch_record *taken)
{
    const struct perf_stack_sample *sample = (const void *)taken->header;
    if (sample->id.pid <= 0 || sample->id.tid <= 0)
        return; /* with -a: in another PID namespace, or already reaped */
    if (HASH_COUNT(profiler->contexts) > MOST_KNOWN_CONTEXTS)
        HASH_FREE(profiler->contexts, free);
    if (code_table_site_count(&profiler->code) > MOST_KNOWN_SITES)
        code_table_forget_sites(&profiler->code);

    struct sampled_thread *thread =
        sampled_thread(&profiler->tasks, sample->id.pid, sample->id.tid);
    if (!thread->is_in_journal)
        define_thread(profiler, thread);
    struct unwound_stack stack;
    stack.depth = 0;
    stack.is_whole = false;
    if (sample->abi == PERF_SAMPLE_REGS_ABI_64)
        unwind(profiler, thread->process, sample, &stack);

    struct record_stack_sample record = {
        .header.type = RECORD_STACK_SAMPLE,
        .time = taken->time,
        .pid = sample->id.pid,
        .tid = sample->id.tid,
        .period_ns = taken->period_ns,
        .cpu = sample->id.cpu,
    };
    if (!stack.is_whole)
        record.header.flags |= STACK_CUT;
    if ((sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        record.header.flags |= STACK_IN_KERNEL;
    while (stack.depth)
        record.context = find_context(profiler, record.context, stack.frames[--stack.depth]);
    channel_record(profiler->channel, &record.header, sizeof record, NULL);
}

static void count_lost(struct stack_profiler *profiler, uint64_t time, uint64_t count)
{
    struct record_stacks_lost record = {
        .header.type = RECORD_STACKS_LOST, .time = time, .count = count};
    channel_record(profiler->channel, &record.header, sizeof record, NULL);
}

void profiler_take(struct stack_profiler *profiler, const struct record_batch *batch)
{
    /* In this order, an interruption makes a mapping seem later, which does no harm. */
    uint64_t now = clock_now();
    uint64_t wall_offset = clock_read(CLOCK_REALTIME) - now;
    array_for_each (record, batch) {
        const struct perf_event_header *header = record->header;
        if (header->type == PERF_RECORD_SAMPLE)
            take_sample(profiler, record);
        else
            sampled_follow(&profiler->tasks, header, record->time + wall_offset);
        if (header->type == PERF_RECORD_LOST)
            count_lost(profiler, record->time, ((const struct perf_lost *)header)->count);
    }
    if (batch->dropped)
        count_lost(profiler, now, batch->dropped);
}

void profiler_end(struct stack_profiler *profiler)
{
    sampled_free(&profiler->tasks);
    code_table_free(&profiler->code);
    HASH_FREE(profiler->contexts, free);
}
