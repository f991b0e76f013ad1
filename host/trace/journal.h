/* Appends what the rings hold to a run's journal. Any thread may call these. */
#pragma once

#include "common/channel.h"
#include "common/clock.h"

#define JOURNAL_NAME "journal"
/* How often the recorder drains the rings: at first, and in a long run. */
#define JOURNAL_DRAIN_PERIOD_NS (250 * NS_PER_MS)
#define JOURNAL_LONGEST_DRAIN_PERIOD_NS NS_PER_S

/* In the id of a producer inside the command, which may speak only of threads and processes. */
#define JOURNAL_GUEST (UINT32_C(1) << 31)

struct journal;

/* Creates and locks the file in the folder open as `folder_fd`; -EEXIST if there is one. */
int journal_create(int folder_fd, struct journal **journal);
void journal_free(struct journal *journal);
/* Frees all but the file, which stays locked, and returns its descriptor. */
int journal_into_fd(struct journal **journal);

/* Sets `channel` up over a new ring, which the journal owns, for a producer in this process. */
void journal_open_channel(struct journal *journal, struct channel *channel, size_t capacity);
/* Gives such a channel, which must be idle, a ring of at least `capacity`. */
void journal_enlarge_channel(struct journal *journal, struct channel *channel, size_t capacity);
/* Drains such a channel a last time. Its ring is never freed, as its stuck thread may yet write. */
void journal_abandon_channel(struct journal *journal, struct channel *channel);

/* Drains a ring that another process fills, until it is detached; that drains it a last time. */
void journal_attach(struct journal *journal, struct ring *ring);
void journal_attach_guest(struct journal *journal, struct ring *ring);
void journal_detach(struct journal *journal, struct ring *ring);

/*
 * Returns 0 if all so far is in the file. What a full disk refuses is kept, up to some megabytes,
 * and tried again; past that the journal ends, so it never has a hole.
 */
int journal_drain(struct journal *journal);

/*
 * The routine drain. It empties the rings, but spares the file system: what it took may wait in
 * memory for a hundredth of the run's age, and 10 s at most. The recorder's death costs that much.
 */
void journal_collect(struct journal *journal);

/*
 * Call these before any other thread drains. In a job a drain holds up every rank, and all write at
 * once, so the period of drains is at its longest from the start.
 */
void journal_set_of_job(struct journal *journal);
/* Or after a second, for a source that must see the command's young processes. */
void journal_keep_early_drains(struct journal *journal);

/* These two take no lock, so a file server that hangs cannot hold their caller up. */
/* The time until the next routine drain. It grows with the run, unless rings fill fast. */
uint64_t journal_drain_period(const struct journal *journal);
/* From now on every drain writes, since SIGKILL may follow a signal at any time. */
void journal_expect_kill(struct journal *journal);

/* Shows each block to `observe` as it is drained. */
void journal_observe(struct journal *journal,
                     void (*observe)(void *context, const struct journal_block *block),
                     void *context);

/* Whether the memory of an attached ring was overwritten, which ends its data. */
bool journal_found_damage(const struct journal *journal);

uint64_t journal_checksum(const struct journal_block *block);

/* The record at `offset` in a block, or NULL unless a whole one lies there. */
static inline const struct record_header *journal_record_at(const struct journal_block *block,
                                                            size_t offset)
{
    const struct record_header *record = (const void *)((const char *)(block + 1) + offset);
    size_t left = block->size - offset;
    bool is_whole = left >= sizeof *record && record->size && record->size <= left &&
                    record->size % RECORD_ALIGNMENT == 0;
    return is_whole ? record : NULL;
}
