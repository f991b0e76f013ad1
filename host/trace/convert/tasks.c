/* Processes and threads, from the journal's records to properties of the run. */
#include <errno.h>
#include <string.h>

#include "trace/convert/archive.h"
#include "trace/convert/decoder.h"

/* A property holds many tasks, so that the facts stay few, and must fit into an OTF2 chunk. */
enum { PROPERTY_BYTES = 32 << 10, BYTES_OF_A_TASK = 256, LONGEST_TEXT = 32 << 10 };

static void keep_texts(struct decoder *decoder, const char **texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        texts[i] = recording_text(decoder->recording, "%.*s", LONGEST_TEXT, decoder->texts[i]);
}

int decode_process(struct decoder *decoder, const struct record_process *record)
{
    struct recording *recording = decoder->recording;
    if (decoder->producer->id != 0 || record->id > recording->processes.count)
        return -EBADMSG;
    if (record->id == recording->processes.count)
        (void)array_push(&recording->processes);
    const char *texts[2];
    keep_texts(decoder, texts, COUNT_OF(texts));
    recording->processes.items[record->id] = task_process_from_record(record, texts);
    return 0;
}

int decode_thread(struct decoder *decoder, const struct record_thread *record)
{
    struct recording *recording = decoder->recording;
    if (decoder->producer->id != 0 || record->id > recording->threads.count)
        return -EBADMSG;
    if (record->id == recording->threads.count)
        (void)array_push(&recording->threads);
    const char *texts[3];
    keep_texts(decoder, texts, COUNT_OF(texts));
    recording->threads.items[record->id] = task_thread_from_record(record, texts);
    return 0;
}

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

const char *archive_next_tasks(struct archive_writer *archive, size_t *done)
{
    const struct recording *recording = archive->recording;
    size_t processes = recording->processes.count, all = processes + recording->threads.count;
    if (*done == all)
        return NULL;
    size_t end = *done < processes ? processes : all;
    struct json_writer *json = archive_begin_json(archive);
    json_begin_array(json, *done < processes ? "processes" : "threads");
    for (size_t bytes = 0; *done < end && bytes < PROPERTY_BYTES; ++*done) {
        bytes += BYTES_OF_A_TASK;
        if (*done < processes) {
            const struct task_process *process = &recording->processes.items[*done];
            task_process_encode(json, process);
            bytes += 6 * length_of(process->arguments); /* a byte may become \u001f */
        } else {
            const struct task_thread *thread = &recording->threads.items[*done - processes];
            task_thread_encode(json, thread);
            bytes += length_of(thread->allowed_cpus) + length_of(thread->used_cpus);
        }
    }
    json_end_array(json);
    return archive_end_json(archive);
}
