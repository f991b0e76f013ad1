/* Reads a journal's file, block by block, as far as it is sound. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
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

static int take_blocks(struct decoder *decoder, FILE *file)
{
    AUTO_FREE struct journal_block *block = must(malloc(sizeof *block + RECORD_MAX_SIZE));
    for (;;) {
        if (fread(block, sizeof *block, 1, file) != 1)
            return 0;
        if (block->size > RECORD_MAX_SIZE || block->size % RECORD_ALIGNMENT)
            break;
        size_t length = fread(block + 1, 1, block->size, file);
        if (length < block->size) {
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

/* Blocks are small and many, and on some cluster file systems each read goes to a server. */
static int read_blocks(struct decoder *decoder, int fd)
{
    enum { BUFFER_SIZE = 64 * 1024 };
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || lseek(copy, sizeof(struct journal_header), SEEK_SET) < 0) {
        files_close(&copy);
        return fail(errno, "cannot read the journal: %m");
    }
    AUTO_FREE char *buffer = must(malloc(BUFFER_SIZE));
    FILE *file = must(fdopen(copy, "r"));
    setvbuf(file, buffer, _IOFBF, BUFFER_SIZE);
    int error = take_blocks(decoder, file);
    if (!error && ferror(file))
        error = fail(EIO, "cannot read the journal: %m");
    fclose(file);
    return error;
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
    error = read_blocks(&decoder, fd);
    if (!error)
        error = decoder_finish_callers(&decoder);
    if (decoder.misplaced)
        recording_add_problem(recording, METRIHOST_LOSS, JOURNAL_SOURCE,
                              "%" PRIu64 " records bear times outside the run, and are left out",
                              decoder.misplaced);
    return error;
}
