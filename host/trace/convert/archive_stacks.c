/* Writes call stacks as CallingContextSample events, and the definitions that those need. */
#include "trace/convert/archive.h"

#include "model/stacks.h"
#include "trace/convert/stacks.h"

struct archive_generator {
    uint32_t period_ns;
    OTF2_InterruptGeneratorRef ref;
    UT_hash_handle hh;
};

struct stack_writer {
    struct archive_writer *archive;
    OTF2_EvtWriter *otf2;
    OTF2_AttributeList *attributes;
    OTF2_AttributeRef pid, tid, cut;
    struct spooled_stack last; /* its context is NULL before the first */
};

static OTF2_InterruptGeneratorRef generator_ref(struct archive_writer *archive, uint32_t period_ns)
{
    uint32_t count = HASH_COUNT(archive->generators);
    struct archive_generator *generator;
    HASH_FIND_OR_ADD(archive->generators, period_ns, period_ns, generator); // NOLINT: it is whole
    if (HASH_COUNT(archive->generators) > count)
        generator->ref = count;
    return generator->ref;
}

/* OTF2's unwindDistance: one more than the frames that the sample before did not have. */
static uint32_t unwind_distance(const struct recorded_context *now,
                                const struct recorded_context *before)
{
    uint32_t distance = 1;
    while (now && now != before) {
        if (before && before->depth >= now->depth) {
            before = before->key.parent;
        } else {
            now = now->key.parent;
            distance++;
        }
    }
    return distance;
}

static void add_name(struct stack_writer *writer, const char *key, const char *name)
{
    OTF2_AttributeRef ref = archive_attribute_ref(writer->archive, key, ATTRIBUTE_STRING);
    OTF2_AttributeList_AddStringRef(writer->attributes, ref, archive_string(writer->archive, name));
}

static int write_stack(void *context, void *owner, const struct record_timed *record)
{
    struct stack_writer *writer = context;
    const struct spooled_stack *sample = (const void *)record, *last = &writer->last;
    if (!last->context || sample->pid != last->pid)
        OTF2_AttributeList_AddInt64(writer->attributes, writer->pid, sample->pid);
    if (!last->context || sample->tid != last->tid)
        OTF2_AttributeList_AddInt64(writer->attributes, writer->tid, sample->tid);
    if (sample->header.flags & STACK_CUT)
        OTF2_AttributeList_AddInt64(writer->attributes, writer->cut, 1);
    if (sample->names) {
        const struct recorded_stacks *stacks = writer->archive->recording->stacks;
        add_name(writer, STACK_ATTRIBUTE_THREAD, stacks->names.items[sample->names - 1].thread);
        add_name(writer, STACK_ATTRIBUTE_PROCESS, stacks->names.items[sample->names - 1].process);
    }
    const struct recorded_context *before = sample->tid == last->tid ? last->context : NULL;
    OTF2_EvtWriter_CallingContextSample(writer->otf2, writer->attributes, sample->time,
                                        sample->context->index,
                                        unwind_distance(sample->context, before),
                                        generator_ref(writer->archive, sample->period_ns));
    writer->last = *sample;
    return 0;
}

int archive_stacks_write(struct archive_writer *archive, OTF2_EvtWriter *otf2,
                         OTF2_AttributeList *attributes, const struct recorded_stream *stream)
{
    struct stack_writer writer = {.archive = archive, .otf2 = otf2, .attributes = attributes};
    writer.pid = archive_attribute_ref(archive, STACK_ATTRIBUTE_PID, ATTRIBUTE_INT64);
    writer.tid = archive_attribute_ref(archive, STACK_ATTRIBUTE_TID, ATTRIBUTE_INT64);
    writer.cut = archive_attribute_ref(archive, STACK_ATTRIBUTE_CUT, ATTRIBUTE_INT64);
    return spool_replay(&archive->recording->spool, &stream->lane, 1, write_stack, &writer);
}

static void define_function(struct archive_writer *archive, OTF2_RegionRef id,
                            const struct recorded_function *recorded)
{
    const struct function_key *function = &recorded->key;
    const char *later_name = recorded->later_name;
    OTF2_StringRef name = archive_string(archive, later_name ? later_name : function->name);
    OTF2_StringRef symbol = later_name ? name : archive_string(archive, function->symbol);
    OTF2_StringRef module = archive_string(archive, function->module);
    OTF2_StringRef file = archive_string(archive, function->file);
    OTF2_GlobalDefWriter_WriteRegion(archive->strings.writer, id, name, symbol, module,
                                     OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_SAMPLING,
                                     OTF2_REGION_FLAG_NONE, file, function->line, 0);
}

struct defined_line {
    struct line_key {
        OTF2_StringRef file;
        uint32_t line;
    } key;
    uint32_t number; /* its id, plus one */
    UT_hash_handle hh;
};

static OTF2_SourceCodeLocationRef define_line(struct archive_writer *archive,
                                              struct defined_line **lines,
                                              const struct context_key *context)
{
    if (!context->line)
        return OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
    struct line_key key = {archive_string(archive, context->file), (uint32_t)context->line};
    struct defined_line *line;
    HASH_FIND_OR_ADD(*lines, key, key, line); // NOLINT: the key is whole
    if (!line->number) {
        line->number = HASH_COUNT(*lines);
        OTF2_GlobalDefWriter_WriteSourceCodeLocation(archive->strings.writer, line->number - 1,
                                                     key.file, key.line);
    }
    return line->number - 1;
}

void archive_stacks_define(struct archive_writer *archive)
{
    const struct recorded_stacks *stacks = archive->recording->stacks;
    if (!stacks)
        return;
    OTF2_GlobalDefWriter *otf2 = archive->strings.writer;
    OTF2_RegionRef first = HASH_COUNT(archive->recording->regions);
    for (const struct recorded_function *at = stacks->functions; at; at = at->hh.next)
        define_function(archive, first + at->index, at);

    struct defined_line *lines = NULL;
    for (const struct recorded_context *at = stacks->contexts; at; at = at->hh.next)
        OTF2_GlobalDefWriter_WriteCallingContext(otf2, at->index, first + at->key.function->index,
                                                 define_line(archive, &lines, &at->key),
                                                 at->key.parent ? at->key.parent->index
                                                                : OTF2_UNDEFINED_CALLING_CONTEXT);
    HASH_FREE(lines, free);

    for (const struct archive_generator *at = archive->generators; at; at = at->hh.next)
        OTF2_GlobalDefWriter_WriteInterruptGenerator(
            otf2, at->ref, archive_string(archive, "cpu-clock"), OTF2_INTERRUPT_GENERATOR_MODE_TIME,
            OTF2_BASE_DECIMAL, -9, at->period_ns);
}

void archive_stacks_free(struct archive_writer *archive)
{
    HASH_FREE(archive->generators, free);
}
