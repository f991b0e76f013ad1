/*
 * The input is what code inside the target may put into its rings. Whatever it is, the journal must
 * become an archive. Four bytes give a record's producer, type, flags and words; its body follows.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"
#include "trace/convert/finish.h"
#include "trace/journal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { PREFIX_SIZE = 4, RAW_HEADER = 0x80 };

static void append(int journal, const void *bytes, size_t size)
{
    if (files_write_all(journal, bytes, size))
        abort();
}

/* Returns how much of the input it took. */
static size_t append_record(int journal, const uint8_t *data, size_t size)
{
    struct {
        struct journal_block block;
        struct record_header header;
        uint64_t body[UINT8_MAX];
    } one = {0};
    size_t body_size = data[3] * sizeof *one.body, given = MIN(body_size, size - PREFIX_SIZE);
    one.block = (struct journal_block){
        .producer = 1 + data[0] % 4, /* 0 is the recorder */
        .size = (uint32_t)(sizeof one.header + body_size),
        .time = UINT64_C(1) << 60, /* later than the records of any real run */
    };
    one.header = (struct record_header){one.block.size, data[1], data[2]};
    memcpy(data[0] & RAW_HEADER ? (void *)&one.header : one.body, data + PREFIX_SIZE, given);
    one.block.checksum = journal_checksum(&one.block);
    append(journal, &one, sizeof one.block + one.block.size);
    return PREFIX_SIZE + given;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(files_close) int journal = memfd_create("journal", 0);
    struct journal_header header = {.version = JOURNAL_VERSION, .time = 1};
    memcpy(header.magic, JOURNAL_MAGIC, sizeof header.magic);
    append(journal, &header, sizeof header);
    for (size_t at = 0; at + PREFIX_SIZE <= size;)
        at += append_record(journal, data + at, size - at);

    char folder[] = "/dev/shm/metrihost-fuzz-XXXXXX";
    CLEANUP(files_close) int folder_fd = open(must(mkdtemp(folder)), O_RDONLY | O_DIRECTORY);
    CLEANUP(strings_free) struct strings losses = {0};
    int error = finish_journal(folder_fd, journal, &losses);
    if (error)
        fprintf(stderr, "%s\n", fail_message());
    if (files_remove_tree(folder) || error)
        abort();
    return 0;
}
