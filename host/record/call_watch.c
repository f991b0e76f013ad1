#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/memory.h"
#include "common/call_table.h"
#include "common/clock.h"
#include "record/ring_server.h"

/*
 * These copies matter only if the recorder dies, since the last one replaces them. With very many
 * busy paths they come less often, or they would fill the disk.
 */
#define COPY_PERIOD_NS (400 * NS_PER_MS)
enum { MOST_PATHS_A_SECOND = 1000 };

struct call_watch {
    void *memory;
    size_t offset;
    const struct call_table *table;
    ARRAY(uint64_t) copied; /* by path, a sum that changes with its totals */
    struct call_state state;
    uint64_t due;
};

/* As much of a table as was in use a moment ago. */
struct view {
    const struct call_table *table;
    uint32_t path_count, counter_count;
};

struct call_watch *call_watch_new(void *memory, size_t offset)
{
    struct call_watch *watch = xcalloc(1, sizeof *watch);
    watch->memory = memory;
    watch->offset = offset;
    watch->table = (const void *)((char *)memory + offset);
    return watch;
}

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

/* `ns` before `begun`: a call that ends in between is then missed for now, not counted twice. */
static struct call_totals read_totals(const struct call_totals *shared)
{
    struct call_totals totals;
    totals.max_ns = LOAD(shared->max_ns);
    totals.min_ns = LOAD(shared->min_ns);
    totals.ns = LOAD(shared->ns);
    totals.begun = LOAD(shared->begun);
    totals.calls = LOAD(shared->calls);
    return totals;
}

/* Returns whether it wrote the path. */
static bool copy_path(struct call_watch *watch, struct channel *channel, const struct view *view,
                      uint32_t path, bool final)
{
    const struct call_table *table = view->table;
    struct call_totals totals = read_totals(&table->paths[path].totals);
    uint64_t sum = totals.begun + totals.calls + totals.ns;
    if (sum == *array_at(&watch->copied, path) && !(final && view->counter_count))
        return false;
    watch->copied.items[path] = sum;

    struct {
        struct record_call_totals record;
        double counters[CALL_MOST_COUNTERS];
    } out = {{.header.type = RECORD_CALL_TOTALS,
              .thread = table->thread,
              .time = clock_now(),
              .path = path,
              .counter_count = view->counter_count,
              .totals = totals}};
    for (uint32_t i = 0; i < out.record.counter_count; i++)
        out.counters[i] = table->counters[i][path];
    channel_record(channel, &out.record.header,
                   sizeof out.record + out.record.counter_count * sizeof(double), NULL);
    return true;
}

static void copy_state(struct call_watch *watch, struct channel *channel, bool final)
{
    struct record_call_state record = {
        .header = {.type = RECORD_CALL_STATE, .flags = final ? STATE_FINAL : 0},
        .thread = watch->table->thread,
        .state = watch->table->state,
    };
    record.time = clock_now();
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are what is stored
    if (!final && memcmp(&record.state, &watch->state, sizeof watch->state) == 0)
        return;
    watch->state = record.state;
    size_t unused = 0;
    while (unused < CALL_MOST_VALUES && !record.state.values[CALL_MOST_VALUES - 1 - unused].stream)
        unused++;
    channel_record(channel, &record.header, sizeof record - unused * sizeof(struct call_value),
                   NULL);
}

static void copy_view(struct call_watch *watch, struct channel *channel, const struct view *view,
                      bool final)
{
    uint64_t written = 0;
    for (uint32_t path = 0; path < view->path_count; path++)
        written += copy_path(watch, channel, view, path, final);
    copy_state(watch, channel, final);
    watch->due = clock_now() + MAX(COPY_PERIOD_NS, written * NS_PER_S / MOST_PATHS_A_SECOND);
}

static void copy_table(struct call_watch *watch, struct channel *channel, bool final)
{
    if (!LOAD(watch->table->thread.begin))
        return;
    uint32_t paths = LOAD(watch->table->path_count), counters = LOAD(watch->table->counter_count);
    struct view view = {watch->table, MIN(paths, CALL_MOST_PATHS),
                        MIN(counters, CALL_MOST_COUNTERS)};
    size_t size = call_table_size(view.path_count, view.counter_count);
    if (size <= call_table_size(CALL_FIRST_PATHS, 0)) {
        copy_view(watch, channel, &view, final);
        return;
    }
    /* With an old size of 0, mremap makes a second mapping of the same file. */
    char *memory = mremap(watch->memory, 0, watch->offset + size, MREMAP_MAYMOVE);
    if (memory == MAP_FAILED) {
        if (final)
            channel_problem(channel, METRIHOST_LOSS, "regions",
                            "metrihost has no address space left to read a thread's calls; raise "
                            "`ulimit -v`");
        return;
    }
    view.table = (const void *)(memory + watch->offset);
    copy_view(watch, channel, &view, final);
    munmap(memory, watch->offset + size);
}

void call_watch_attend(struct call_watch *watch, struct channel *channel)
{
    if (watch && clock_now() >= watch->due)
        copy_table(watch, channel, false);
}

void call_watch_end(struct call_watch *watch, struct channel *channel)
{
    if (!watch)
        return;
    copy_table(watch, channel, true);
    free(watch->copied.items);
    free(watch);
}
