/*
 * Each line of the input is KEY=VALUE, a fact of a small run. Whatever they say, the run is either
 * refused or reported, and its JSON can be read.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/stored_json.h"
#include "report/report.h"
#include "trace/convert/finish.h"
#include "trace/journal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_series(struct channel *channel, uint32_t metric, uint32_t scope, uint64_t start)
{
    struct channel_stream stream = {
        .scope = scope, .pid = 1, .tid = 1, .time = start, .metrics = &metric, .metric_count = 1};
    uint32_t id = channel_stream(channel, &stream);
    for (uint64_t ns = 0; ns <= NS_PER_S; ns += NS_PER_S / 4)
        channel_sample(channel, &(struct channel_sample){
                                    .stream = id, .time = start + ns, .count = 1, .values = &ns});
    channel_end(channel, id, start + NS_PER_S, 0);
}

static void write_run(struct channel *channel, char *lines)
{
    static const SCOREP_Metric_Plugin_MetricProperties cpu_time = {
        .name = "time",
        .description = "",
        .unit = "s",
        .mode = SCOREP_METRIC_MODE_ACCUMULATED_START,
        .value_type = SCOREP_METRIC_VALUE_UINT64,
        .base = SCOREP_METRIC_BASE_DECIMAL,
        .exponent = -9};
    for (char *value; (value = strsep(&lines, "\n"));) {
        const char *key = strsep(&value, "=");
        if (value)
            channel_fact(channel, key, value);
    }
    uint64_t start = clock_now() - NS_PER_S;
    uint32_t metric = channel_metric(channel, "proc", &cpu_time, 0, 0);
    write_series(channel, metric, RECORD_PER_RUN, start);
    write_series(channel, metric, SCOREP_METRIC_PER_THREAD, start);
    channel_number_fact(channel, FACT_STARTED, start);
    channel_number_fact(channel, FACT_ENDED, start + NS_PER_S);
    channel_fact(channel, FACT_FINISHED, "1");
}

static int store_run(const char *folder, char *lines)
{
    CLEANUP(files_close) int folder_fd = open(folder, O_RDONLY | O_DIRECTORY);
    struct journal *journal;
    if (journal_create(folder_fd, &journal))
        abort();
    struct channel channel;
    journal_open_channel(journal, &channel, CHANNEL_MIN_CAPACITY);
    write_run(&channel, lines);
    journal_drain(journal);
    CLEANUP(files_close) int fd = journal_into_fd(&journal);
    /* No record may be older than its journal. */
    if (pwrite(fd, &(uint64_t){1}, sizeof(uint64_t), offsetof(struct journal_header, time)) < 0)
        abort();
    CLEANUP(strings_free) struct strings losses = {0};
    return finish_journal(folder_fd, fd, &losses);
}

static void report(const struct summary *summary)
{
    AUTO_FREE char *table = NULL, *text = NULL;
    size_t size;
    FILE *out = xopen_memstream(&table, &size);
    terminal_report(out, summary, TERMINAL_FULL);
    fclose(out);
    struct json_writer json = {.stream = xopen_memstream(&text, &size)};
    json_report(&json, NULL, summary);
    fclose(json.stream);
    CLEANUP(stored_json_free) struct json_object *object = stored_json_parse(text);
    if (!object)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *lines = xstrndup((const char *)data, size);
    char folder[] = "/dev/shm/metrihost-fuzz-XXXXXX";
    CLEANUP(summary_free) struct summary *summary = NULL;
    struct summary_options options = {.buckets = TERMINAL_BUCKETS};
    if (!store_run(must(mkdtemp(folder)), lines) && !summary_read(folder, &options, &summary))
        report(summary);
    if (files_remove_tree(folder))
        abort();
    return 0;
}
