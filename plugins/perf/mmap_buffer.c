#include "per_thread.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int mmap_buffer_map(struct mmap_buffer *buffer, int fd, size_t size)
{
    size_t page = getpagesize();
    buffer->size = page;
    while (buffer->size * 2 <= size)
        buffer->size *= 2;
    for (; buffer->size >= page; buffer->size /= 2) {
        buffer->control =
            mmap(NULL, page + buffer->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (buffer->control != MAP_FAILED)
            return 0;
    }
    buffer->control = NULL;
    return -ENOBUFS;
}

void mmap_buffer_unmap(struct mmap_buffer *buffer)
{
    if (buffer->control)
        munmap(buffer->control, getpagesize() + buffer->size);
}

static void copy_out(const struct mmap_buffer *buffer, uint64_t position, void *to, size_t length)
{
    const char *data = (const char *)buffer->control + getpagesize();
    size_t offset = position & (buffer->size - 1);
    size_t before_wrap = length < buffer->size - offset ? length : buffer->size - offset;
    memcpy(to, data + offset, before_wrap);
    memcpy((char *)to + before_wrap, data, length - before_wrap);
}

/* Pairs with the kernel's store to data_head: the records before it are whole. */
static uint64_t load_head(const struct mmap_buffer *buffer)
{
    return __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
}

bool mmap_buffer_drain(struct mmap_buffer *buffer,
                       bool (*take)(const struct perf_event_header *, void *context), void *context)
{
    const uint64_t head = load_head(buffer), start = buffer->control->data_tail;
    uint64_t tail = start;
    size_t longest = 0;
    bool whole = true;
    while (tail != head) {
        union {
            struct perf_event_header header;
            uint64_t words[RING_LONGEST_RECORD / sizeof(uint64_t)];
        } record;
        copy_out(buffer, tail, &record.header, sizeof record.header);
        size_t length = record.header.size;
        if (length < sizeof record.header || length > sizeof record || length > head - tail) {
            /* Before Linux 5.13, two threads that exit at once can write over each other. */
            whole = false;
            tail = head;
            break;
        }
        longest = length > longest ? length : longest;
        copy_out(buffer, tail, &record, length);
        if (record.header.type == PERF_RECORD_LOST)
            whole = false;
        else if (!take(&record.header, context))
            break;
        tail += length;
    }
    if (tail == start)
        return true;
    /* PERF_RECORD_LOST comes only before the next record, so a nearly full ring is a loss too. */
    whole &= load_head(buffer) - start + 2 * longest < buffer->size;
    __atomic_store_n(&buffer->control->data_tail, tail, __ATOMIC_RELEASE);
    return whole;
}
