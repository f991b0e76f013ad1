/* Reads a journal's file, block by block, as far as it is sound. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fail.h"
#include "trace/convert/decoder.h"
#include "trace/convert/finish.h"
#include "trace/journal.h"

enum { TYPICAL_RECORD_SIZE = 32 };

static void cut_to_whole_records(struct journal_block *block, uint32_t length)
{
    block->size = length;
    uint32_t whole = 0;
    for (const struct record_header *record; (record = journal_record_at(block, whole));)
        whole += record->size;
    block->size = whole;
}

static int take_blocks(struct decoder *decoder, int fd)
{
    AUTO_FREE struct journal_block *block = must(malloc(sizeof *block + RECORD_MAX_SIZE));
    for (off_t offset = sizeof(struct journal_header);; offset += sizeof *block + block->size) {
        ssize_t length = pread(fd, block, sizeof *block, offset);
        if (length < (ssize_t)sizeof *block)
            return length < 0 ? fail(errno, "cannot read the journal: %m") : 0;
        if (block->size > RECORD_MAX_SIZE || block->size % RECORD_ALIGNMENT)
            break;
        length = pread(fd, block + 1, block->size, offset + (off_t)sizeof *block);
        if (length < 0)
            return fail(errno, "cannot read the journal: %m");
        if (length < (ssize_t)block->size) {
            /* The disk filled here. The checksum cannot be used, but each record is checked. */
            cut_to_whole_records(block, (uint32_t)length);
            return decoder_take_block(decoder, block);
        }
        if (block->checksum != journal_checksum(block))
            break;
        int error = decoder_take_block(decoder, block);
        if (error || (error = conversion_advance(block->size / TYPICAL_RECORD_SIZE)))
            return error;
    }
    recording_add_problem(decoder->recording, METRIHOST_LOSS, JOURNAL_SOURCE,
                          "the file is damaged; the trace ends where the damage begins");
    return 0;
}

static int read_header(int fd, struct journal_header *header)
{
    ssize_t length = pread(fd, header, sizeof *header, 0);
    if (length < 0)
        return fail(errno, "cannot read the journal: %m");
    if (length == 0)
        return fail(ENODATA, "the journal is empty: the recorder died before the command started");
    if (length != sizeof *header || memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return fail(EINVAL, "the file '" JOURNAL_NAME "' is not a journal of metrihost");
    if (header->version != JOURNAL_VERSION)
        return fail(ENOTSUP, "the journal has version %" PRIu32 "; use a newer metrihost",
                    header->version);
    return 0;
}

static int keep_in_spool(void *spool, const struct recorded_stream *stream,
                         const struct record_timed *record)
{
    return spool_add(spool, stream->lane, record);
}

int journal_read(int fd, struct recording *recording)
{
    int error = read_header(fd, &recording->header);
    if (error)
        return error;
    recording->latest = recording->header.time;

    struct stat file = {0};
    fstat(fd, &file);
    conversion_enter(STAGE_READING, (uint64_t)file.st_size / TYPICAL_RECORD_SIZE);
    CLEANUP(decoder_end)
    struct decoder decoder = {
        .recording = recording, .keep = keep_in_spool, .context = &recording->spool};
    error = take_blocks(&decoder, fd);
    if (!error)
        error = decoder_finish_callers(&decoder);
    if (decoder.misplaced)
        recording_add_problem(recording, METRIHOST_LOSS, JOURNAL_SOURCE,
                              "%" PRIu64 " records bear times outside the run, and are left out",
                              decoder.misplaced);
    return error;
}
