#include "ring.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int ring_map(struct ring *ring, int fd, size_t size)
{
    size_t page = getpagesize();
    ring->size = page;
    while (ring->size * 2 <= size)
        ring->size *= 2;
    for (; ring->size >= page; ring->size /= 2) {
        ring->control = mmap(NULL, page + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (ring->control != MAP_FAILED)
            return 0;
    }
    ring->control = NULL;
    return -ENOBUFS;
}

void ring_unmap(struct ring *ring)
{
    if (ring->control)
        munmap(ring->control, getpagesize() + ring->size);
}

static void copy_out(const struct ring *ring, uint64_t position, void *to, size_t length)
{
    const char *data = (const char *)ring->control + getpagesize();
    size_t offset = position & (ring->size - 1);
    size_t before_wrap = length < ring->size - offset ? length : ring->size - offset;
    memcpy(to, data + offset, before_wrap);
    memcpy((char *)to + before_wrap, data, length - before_wrap);
}

/* Pairs with the kernel's release: the records before the head are whole. */
static uint64_t load_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

bool ring_drain(struct ring *ring, bool (*take)(const struct perf_event_header *, void *context),
                void *context)
{
    const uint64_t head = load_head(ring), start = ring->control->data_tail;
    uint64_t tail = start;
    size_t longest = 0;
    bool whole = true;
    while (tail != head) {
        union {
            struct perf_event_header header;
            uint64_t words[RING_LONGEST_RECORD / sizeof(uint64_t)];
        } record;
        copy_out(ring, tail, &record.header, sizeof record.header);
        size_t length = record.header.size;
        if (length < sizeof record.header || length > sizeof record || length > head - tail) {
            /* Before Linux 5.13, two threads that exit at once can write over each other. */
            whole = false;
            tail = head;
            break;
        }
        longest = length > longest ? length : longest;
        copy_out(ring, tail, &record, length);
        if (record.header.type == PERF_RECORD_LOST)
            whole = false;
        else if (!take(&record.header, context))
            break;
        tail += length;
    }
    if (tail == start)
        return true;
    /* The kernel owns up to a loss only with the next record, and there may be none. */
    whole &= load_head(ring) - start + 2 * longest < ring->size;
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    return whole;
}
