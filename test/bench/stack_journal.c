/*
 * stack_journal FOLDER SAMPLES
 *
 * Writes the journal of a run whose threads were sampled 100 times a second, in 5,000 different
 * stacks, beside an energy counter. `metrihost recover FOLDER` makes the trace.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/journal.h"

enum { THREADS = 16, FUNCTIONS = 500, CONTEXTS = 5000, PERIOD_NS = 10000000 };

static FILE *file;
static struct {
    struct journal_block block;
    char records[RECORD_MAX_SIZE];
} out;

static void flush(void)
{
    out.block.checksum = journal_checksum(&out.block);
    fwrite(&out, sizeof out.block + out.block.size, 1, file);
    out.block.size = 0;
}

static void add(uint16_t type, const void *record, size_t size, const void *tail, size_t tail_size)
{
    uint32_t whole =
        (size + tail_size + RECORD_ALIGNMENT - 1) / RECORD_ALIGNMENT * RECORD_ALIGNMENT;
    if (out.block.size + whole > RECORD_MAX_SIZE)
        flush();
    char *at = memset(out.records + out.block.size, 0, whole);
    memcpy(mempcpy(at, record, size), tail, tail_size);
    memcpy(at, &(struct record_header){.size = whole, .type = type}, sizeof(struct record_header));
    out.block.size += whole;
}

#define ADD(type, record, tail) add(type, &(record), sizeof(record), &(tail), sizeof(tail))

static void define(void)
{
    struct record_header plain = {0};
    ADD(RECORD_FACT, plain, "finished\0001");
    ADD(RECORD_MODULE, plain, "/opt/app");
    for (int i = 0; i < FUNCTIONS; i++) {
        char texts[32] = "";
        snprintf(texts, sizeof texts, "function_%d", i);
        ADD(RECORD_FUNCTION, (struct record_function){.module = 1}, texts);
    }
    for (uint32_t i = 0; i < CONTEXTS; i++) {
        struct record_context context = {.parent = i * 2 / 3, .function = 1 + i % FUNCTIONS};
        ADD(RECORD_CONTEXT, context, "");
    }
    struct record_metric metric = {.traits = METRIHOST_TRAIT_ENERGY | METRIHOST_TRAIT_IN_TOTAL,
                                   .value_type = SCOREP_METRIC_VALUE_UINT64,
                                   .base = SCOREP_METRIC_BASE_DECIMAL};
    ADD(RECORD_METRIC, metric, "bench\0package-0\0\0J");
    struct record_stream stream = {.time = 1, .scope = SCOREP_METRIC_PER_HOST, .metric_count = 1};
    ADD(RECORD_STREAM, stream, (uint32_t){0});
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: stack_journal FOLDER SAMPLES");
    if (mkdir(argv[1], 0777) || chdir(argv[1]) || !(file = fopen(JOURNAL_NAME, "w")))
        err(1, "%s", argv[1]);
    uint64_t ticks = strtoull(argv[2], NULL, 10) / THREADS;
    struct journal_header header = {.version = JOURNAL_VERSION, .time = 1};
    memcpy(header.magic, JOURNAL_MAGIC, sizeof header.magic);
    fwrite(&header, sizeof header, 1, file);
    out.block.time = 1 + ticks * PERIOD_NS;
    define();
    for (uint64_t tick = 0; tick < ticks; tick++) {
        struct record_timed reading = {.time = 1 + tick * PERIOD_NS};
        ADD(RECORD_SAMPLE, reading, tick);
        for (int thread = 1; thread <= THREADS; thread++) {
            struct record_stack_sample sample = {.time = reading.time + thread,
                                                 .pid = 1,
                                                 .tid = thread,
                                                 .context = 1 + random() % CONTEXTS,
                                                 .period_ns = PERIOD_NS};
            add(RECORD_STACK_SAMPLE, &sample, sizeof sample, "", 0);
        }
    }
    flush();
    return fclose(file) != 0;
}
