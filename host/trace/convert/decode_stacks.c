/* Decodes the records of call stacks, and keeps each function and calling context once. */
#include "trace/convert/stacks.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <sys/param.h>

#include "model/stacks.h"
#include "trace/convert/decoder.h"
#include "trace/journal.h"

enum {
    MOST_STREAMS = 12,
    SILENT_PERIODS = 10, /* after which a thread's stream may go to another */
};

_Static_assert(offsetof(struct spooled_stack, time) == offsetof(struct record_timed, time),
               "the spool sorts by it");

/* NULL for any producer but the recorder's first that wrote stacks. */
static struct recorded_stacks *stacks_of(struct decoder *decoder)
{
    struct recording *recording = decoder->recording;
    uint32_t producer = decoder->producer->id;
    if (producer & JOURNAL_GUEST)
        return NULL;
    if (!recording->stacks) {
        recording->stacks = xcalloc(1, sizeof *recording->stacks);
        recording->stacks->producer = producer;
    }
    return recording->stacks->producer == producer ? recording->stacks : NULL;
}

static const char *kept_text(struct decoder *decoder, size_t index)
{
    return recording_text(decoder->recording, "%.*s", STACK_LONGEST_NAME, decoder->texts[index]);
}

static struct recorded_function *find_function(struct recorded_stacks *stacks,
                                               struct function_key key)
{
    uint32_t count = HASH_COUNT(stacks->functions);
    struct recorded_function *function;
    HASH_FIND_OR_ADD(stacks->functions, key, key, function); // NOLINT: the key is whole
    if (HASH_COUNT(stacks->functions) > count)
        function->index = count;
    return function;
}

static const struct recorded_context *find_context(struct recorded_stacks *stacks,
                                                   struct context_key key)
{
    struct recorded_context *context;
    HASH_FIND_OR_ADD(stacks->contexts, key, key, context); // NOLINT: the key is whole
    if (!context->depth) {
        context->index = HASH_COUNT(stacks->contexts) - 1;
        context->depth = key.parent ? key.parent->depth + 1 : 1;
    }
    return context;
}

int decode_module(struct decoder *decoder, const struct record_header *record)
{
    struct recorded_stacks *stacks = stacks_of(decoder);
    if (!stacks)
        return -EBADMSG;
    *array_push(&stacks->module_ids) = kept_text(decoder, 0);
    return 0;
}

int decode_function(struct decoder *decoder, const struct record_function *record)
{
    struct recorded_stacks *stacks = stacks_of(decoder);
    if (!stacks || record->module - 1 >= stacks->module_ids.count)
        return -EBADMSG;
    struct function_key key = {.name = kept_text(decoder, 0),
                               .symbol = kept_text(decoder, *decoder->texts[1] ? 1 : 0),
                               .module = stacks->module_ids.items[record->module - 1],
                               .file = kept_text(decoder, 2),
                               .line = record->line};
    if (record->header.flags & FUNCTION_UNNAMED)
        key.unnamed_id = (uint32_t)stacks->function_ids.count + 1;
    *array_push(&stacks->function_ids) = find_function(stacks, key);
    return 0;
}

int decode_function_name(struct decoder *decoder, const struct record_function_name *record)
{
    struct recorded_stacks *stacks = stacks_of(decoder);
    if (!stacks || record->function - 1 >= stacks->function_ids.count)
        return -EBADMSG;
    stacks->function_ids.items[record->function - 1]->later_name = kept_text(decoder, 0);
    return 0;
}

int decode_context(struct decoder *decoder, const struct record_context *record)
{
    struct recorded_stacks *stacks = stacks_of(decoder);
    if (!stacks || record->parent > stacks->context_ids.count ||
        record->function - 1 >= stacks->function_ids.count)
        return -EBADMSG;
    struct context_key key = {.function = stacks->function_ids.items[record->function - 1],
                              .line = record->line};
    if (record->parent)
        key.parent = stacks->context_ids.items[record->parent - 1];
    if (key.parent && key.parent->depth > STACK_DEEPEST)
        return -EBADMSG;
    if (key.line)
        key.file = *decoder->texts[0] ? kept_text(decoder, 0) : key.function->key.file;
    *array_push(&stacks->context_ids) = find_context(stacks, key);
    return 0;
}

static struct recorded_thread *find_thread(struct recorded_stacks *stacks, int32_t pid, int32_t tid)
{
    uint64_t key = (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
    struct recorded_thread *thread;
    HASH_FIND_OR_ADD(stacks->threads, key, key, thread); // NOLINT: the analyzer misreads the hash
    return thread;
}

int decode_stack_thread(struct decoder *decoder, const struct record_stack_thread *record)
{
    struct recorded_stacks *stacks = stacks_of(decoder);
    if (!stacks)
        return -EBADMSG;
    struct recorded_thread *thread = find_thread(stacks, record->pid, record->tid);
    thread->name = kept_text(decoder, 0);
    thread->process = kept_text(decoder, 1);
    return 0;
}

static struct recorded_stream *choose_stream(struct recording *recording,
                                             const struct record_stack_sample *sample)
{
    struct recorded_stacks *stacks = recording->stacks;
    struct recorded_stream *quietest = NULL;
    array_for_each (stream, &stacks->streams)
        if (!quietest || (*stream)->lane->latest < quietest->lane->latest)
            quietest = *stream;
    uint64_t silence = (uint64_t)SILENT_PERIODS * sample->period_ns;
    if (quietest &&
        (stacks->streams.count == MOST_STREAMS || quietest->lane->latest + silence < sample->time))
        return quietest;
    struct recorded_stream *stream = recording_add_stream(recording, SCOPE_RUN, 0);
    stream->has_stacks = true;
    stream->name = recording_text(recording, "stacks %zu", stacks->streams.count + 1);
    return *array_push(&stacks->streams) = stream;
}

static const struct recorded_function *made_up_function(struct recording *recording,
                                                        const char *name)
{
    name = recording_text(recording, "%s", name);
    struct function_key key = {
        .name = name, .symbol = name, .module = name, .file = recording_text(recording, "%s", "")};
    return find_function(recording->stacks, key);
}

static const struct recorded_context *sampled_context(struct recording *recording,
                                                      const struct record_stack_sample *sample)
{
    struct recorded_stacks *stacks = recording->stacks;
    struct context_key key = {0};
    if (sample->context)
        key.parent = stacks->context_ids.items[sample->context - 1];
    if (sample->header.flags & STACK_IN_KERNEL) {
        if (!stacks->kernel)
            stacks->kernel = made_up_function(recording, FUNCTION_KERNEL);
        key.function = stacks->kernel;
    } else if (key.parent) {
        return key.parent;
    } else {
        key.function = made_up_function(recording, FUNCTION_NO_STACK);
    }
    return find_context(stacks, key);
}

int decode_stack_sample(struct decoder *decoder, const struct record_stack_sample *record)
{
    struct recording *recording = decoder->recording;
    struct recorded_stacks *stacks = stacks_of(decoder);
    if (!stacks || record->context > stacks->context_ids.count)
        return -EBADMSG;
    if (record->time < recording->header.time || record->time > decoder->block_time) {
        decoder->misplaced++;
        return 0;
    }
    struct recorded_thread *thread = find_thread(stacks, record->pid, record->tid);
    if (!thread->stream)
        thread->stream = choose_stream(recording, record);
    struct spooled_stack spooled = {
        .header = {.size = sizeof spooled, .type = RECORD_STACK_SAMPLE},
        .pid = record->pid,
        .tid = record->tid,
        /* Threads are only nearly in order, and a lane that is not would be sorted in memory. */
        .time = MAX(record->time, thread->stream->lane->latest),
        .context = sampled_context(recording, record),
        .period_ns = record->period_ns,
    };
    if (record->header.flags & STACK_CUT || !record->context)
        spooled.header.flags = STACK_CUT;
    if (thread->name) {
        *array_push(&stacks->names) = (struct thread_names){thread->name, thread->process};
        spooled.names = (uint32_t)stacks->names.count;
        thread->name = thread->process = NULL;
    }
    return decoder->keep(decoder->context, thread->stream, (const void *)&spooled);
}

int decode_stacks_lost(struct decoder *decoder, const struct record_stacks_lost *record)
{
    struct recorded_stacks *stacks = stacks_of(decoder);
    if (!stacks)
        return -EBADMSG;
    stacks->lost += record->count;
    AUTO_FREE char *count = xasprintf("%" PRIu64, stacks->lost);
    recording_set_fact(decoder->recording, FACT_STACKS_LOST, count);
    return 0;
}

void stacks_free(struct recorded_stacks *stacks)
{
    if (!stacks)
        return;
    free(stacks->module_ids.items);
    free(stacks->function_ids.items);
    free(stacks->context_ids.items);
    HASH_FREE(stacks->functions, free);
    HASH_FREE(stacks->contexts, free);
    HASH_FREE(stacks->threads, free);
    free(stacks->names.items);
    free(stacks->streams.items);
    free(stacks);
}
