#include "trace/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"

enum {
    BLOCK_MAX_SIZE = sizeof(struct journal_block) + RECORD_MAX_SIZE,
    WRITE_AT = 64 * 1024,
    BACKLOG_SIZE = 8 * 1024 * 1024, /* address space only, until the disk is full */
    PARTS_OF_THE_RUN = 100,
    /* A ring that fills by less than this part in the shortest period lasts twice the longest. */
    CROWDED_PART = 2 * JOURNAL_LONGEST_DRAIN_PERIOD_NS / JOURNAL_DRAIN_PERIOD_NS,
};

#define LONGEST_WRITE_PERIOD_NS (10 * NS_PER_S)
#define CROWDING_LASTS_NS (60 * NS_PER_S)

struct drained_ring {
    uint32_t id;
    struct ring *ring;
    bool owned;
    bool damaged;
};

struct journal {
    pthread_mutex_t lock;
    int fd;
    ARRAY(struct drained_ring) producers;
    uint32_t next_producer;
    char *backlog; /* blocks not yet in the file */
    size_t backlog_size;
    uint64_t created_at, written_at;
    _Atomic uint64_t crowded_until; /* a producer whose ring is full would have to wait */
    atomic_bool expects_kill;
    bool is_of_job, has_early_drains;
    int32_t write_errno;
    bool overflowed;
    atomic_bool found_damage;
    void (*observe)(void *context, const struct journal_block *block);
    void *observer;
};

static void *map_zeroed(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(memory == MAP_FAILED ? NULL : memory);
    if (size >= 2 * 1024 * 1024)
        madvise(memory, size, MADV_NOHUGEPAGE); /* or the first byte would cost 2 MiB */
    return memory;
}

int journal_create(int folder_fd, struct journal **journal)
{
    /* Whatever the umask, not for a command that runs as another user to write. */
    int fd = openat(folder_fd, JOURNAL_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return fail(errno, "%m");
    flock(fd, LOCK_EX); /* some cluster file systems have no locks; a run needs none */

    struct journal_header header = {
        .version = JOURNAL_VERSION, .time = clock_now(), .wall_time = clock_read(CLOCK_REALTIME)};
    memcpy(header.magic, JOURNAL_MAGIC, sizeof header.magic);
    int error = files_write_all(fd, &header, sizeof header);
    if (error) {
        unlinkat(folder_fd, JOURNAL_NAME, 0);
        close(fd);
        return fail(-error, "%m");
    }
    *journal = xcalloc(1, sizeof **journal);
    **journal = (struct journal){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .fd = fd,
        .backlog = map_zeroed(BACKLOG_SIZE),
        .created_at = header.time,
    };
    return 0;
}

void journal_free(struct journal *journal)
{
    if (!journal)
        return;
    array_for_each (producer, &journal->producers) {
        if (producer->owned) {
            munmap(producer->ring->memory, ring_memory_size(producer->ring->capacity));
            free(producer->ring);
        }
    }
    free(journal->producers.items);
    munmap(journal->backlog, BACKLOG_SIZE);
    files_close(&journal->fd);
    free(journal);
}

int journal_into_fd(struct journal **journal)
{
    int fd = (*journal)->fd;
    (*journal)->fd = -1;
    journal_free(*journal);
    *journal = NULL;
    return fd;
}

/* FNV-1a over words, folded so that high bits count too. It guards against torn writes only. */
uint64_t journal_checksum(const struct journal_block *block)
{
    uint64_t sum = UINT64_C(0xcbf29ce484222325);
    const char *end = (const char *)(block + 1) + block->size;
    for (const char *at = (const char *)&block->producer; at < end; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        sum = (sum ^ word) * UINT64_C(0x100000001b3);
        sum ^= sum >> 32;
    }
    return sum;
}

static void set_write_errno(struct journal *journal, int32_t code)
{
    if (code == journal->write_errno)
        return;
    journal->write_errno = code;
    /* In place, which works on a full disk. It only explains, so its own failure is no matter. */
    (void)!pwrite(journal->fd, &code, sizeof code, offsetof(struct journal_header, write_errno));
}

static void write_backlog(struct journal *journal)
{
    size_t done = 0;
    int code = journal->overflowed ? journal->write_errno : 0;
    while (done < journal->backlog_size) {
        ssize_t written = write(journal->fd, journal->backlog + done, journal->backlog_size - done);
        if (written < 0) {
            code = errno;
            break;
        }
        done += (size_t)written;
    }
    /* Blocks are built in place, so the backlog must end on a word's boundary. */
    size_t odd = done % RECORD_ALIGNMENT;
    if (odd)
        lseek(journal->fd, -(off_t)odd, SEEK_CUR);
    done -= odd;
    journal->backlog_size -= done;
    if (done)
        memmove(journal->backlog, journal->backlog + done, journal->backlog_size);
    set_write_errno(journal, code);
}

static void drain_producer(struct journal *journal, struct drained_ring *producer)
{
    /* No more than was there at first, or a busy producer would keep us for ever. */
    size_t left = producer->damaged ? 0 : ring_waiting(producer->ring);
    if (left > producer->ring->capacity / CROWDED_PART)
        journal->crowded_until = clock_now() + CROWDING_LASTS_NS;
    while (left > 0) {
        struct journal_block *block = (void *)(journal->backlog + journal->backlog_size);
        ssize_t size = ring_take(producer->ring, block + 1, RECORD_MAX_SIZE);
        if (size <= 0) {
            journal->found_damage = producer->damaged = true;
            return;
        }
        left = (size_t)size < left ? left - (size_t)size : 0;
        if (journal->backlog_size + 2 * BLOCK_MAX_SIZE > BACKLOG_SIZE)
            journal->overflowed = true;
        if (journal->overflowed)
            continue;

        *block = (struct journal_block){
            .producer = producer->id, .size = (uint32_t)size, .time = clock_now()};
        block->checksum = journal_checksum(block);
        if (journal->observe)
            journal->observe(journal->observer, block);
        journal->backlog_size += sizeof *block + (size_t)size;
        if (journal->backlog_size >= WRITE_AT)
            write_backlog(journal);
    }
}

void journal_set_of_job(struct journal *journal)
{
    journal->is_of_job = true;
}

void journal_keep_early_drains(struct journal *journal)
{
    journal->has_early_drains = true;
}

uint64_t journal_drain_period(const struct journal *journal)
{
    uint64_t now = clock_now(), age = now - journal->created_at;
    uint64_t longest = JOURNAL_LONGEST_DRAIN_PERIOD_NS;
    if (!journal->is_of_job)
        longest = MIN(longest, age / PARTS_OF_THE_RUN);
    else if (journal->has_early_drains)
        longest = MIN(longest, age);
    uint64_t period = JOURNAL_DRAIN_PERIOD_NS;
    while (now >= journal->crowded_until && 2 * period <= longest)
        period *= 2; /* ranks wake together only if their periods divide each other */
    return period;
}

void journal_expect_kill(struct journal *journal)
{
    journal->expects_kill = true;
}

/* Whether the file would be too far behind by the next routine drain. */
static bool is_write_due(const struct journal *journal, uint64_t now)
{
    uint64_t allowed = MIN((now - journal->created_at) / PARTS_OF_THE_RUN, LONGEST_WRITE_PERIOD_NS);
    return journal->expects_kill ||
           now + journal_drain_period(journal) > journal->written_at + allowed;
}

static int drain(struct journal *journal, bool must_write)
{
    pthread_mutex_lock(&journal->lock);
    uint64_t now = clock_now();
    array_for_each (producer, &journal->producers)
        drain_producer(journal, producer);
    if (must_write || is_write_due(journal, now)) {
        write_backlog(journal);
        journal->written_at = now;
    }
    int error = -journal->write_errno;
    pthread_mutex_unlock(&journal->lock);
    return error;
}

int journal_drain(struct journal *journal)
{
    return drain(journal, true);
}

void journal_collect(struct journal *journal)
{
    drain(journal, false);
}

void journal_observe(struct journal *journal,
                     void (*observe)(void *context, const struct journal_block *block),
                     void *context)
{
    pthread_mutex_lock(&journal->lock);
    journal->observe = observe;
    journal->observer = context;
    pthread_mutex_unlock(&journal->lock);
}

bool journal_found_damage(const struct journal *journal)
{
    return journal->found_damage;
}

static void add_producer(struct journal *journal, struct ring *ring, bool owned, uint32_t guest_bit)
{
    pthread_mutex_lock(&journal->lock);
    *array_push(&journal->producers) = (struct drained_ring){
        .id = journal->next_producer++ | guest_bit, .ring = ring, .owned = owned};
    pthread_mutex_unlock(&journal->lock);
}

void journal_attach(struct journal *journal, struct ring *ring)
{
    add_producer(journal, ring, false, 0);
}

void journal_attach_guest(struct journal *journal, struct ring *ring)
{
    add_producer(journal, ring, false, JOURNAL_GUEST);
}

/* With the lock held. Drains the ring that lies over the same memory as `ring`; NULL if none does.
 */
static struct drained_ring *find_and_drain(struct journal *journal, const struct ring *ring)
{
    array_for_each (producer, &journal->producers) {
        if (producer->ring->memory == ring->memory) {
            drain_producer(journal, producer);
            return producer;
        }
    }
    return NULL;
}

/* Returns the journal's end of the ring, or NULL. */
static struct ring *remove_ring(struct journal *journal, const struct ring *ring)
{
    pthread_mutex_lock(&journal->lock);
    struct drained_ring *producer = find_and_drain(journal, ring);
    struct ring *removed = producer ? producer->ring : NULL;
    if (producer)
        *producer = journal->producers.items[--journal->producers.count];
    pthread_mutex_unlock(&journal->lock);
    return removed;
}

void journal_detach(struct journal *journal, struct ring *ring)
{
    remove_ring(journal, ring);
}

static bool drain_for_room(struct channel *channel)
{
    journal_collect(channel->context);
    return true;
}

void journal_open_channel(struct journal *journal, struct channel *channel, size_t capacity)
{
    struct ring *ring = xcalloc(1, sizeof *ring);
    *ring = ring_over(map_zeroed(ring_memory_size(capacity)), capacity);
    *channel = (struct channel){.ring = *ring, .make_room = drain_for_room, .context = journal};
    add_producer(journal, ring, true, 0);
}

void journal_enlarge_channel(struct journal *journal, struct channel *channel, size_t capacity)
{
    if (capacity <= channel->ring.capacity)
        return;
    pthread_mutex_lock(&journal->lock);
    struct drained_ring *producer = find_and_drain(journal, &channel->ring);
    if (producer) {
        munmap(channel->ring.memory, ring_memory_size(channel->ring.capacity));
        *producer->ring = channel->ring =
            ring_over(map_zeroed(ring_memory_size(capacity)), capacity);
    }
    pthread_mutex_unlock(&journal->lock);
}

void journal_abandon_channel(struct journal *journal, struct channel *channel)
{
    free(remove_ring(journal, &channel->ring));
}
