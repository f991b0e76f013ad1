#include "common/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

size_t ring_memory_size(size_t capacity)
{
    return sizeof(struct ring_memory) + capacity;
}

struct ring ring_over(void *memory, size_t capacity)
{
    return (struct ring){.memory = memory, .capacity = capacity};
}

size_t ring_room(const struct ring *ring)
{
    /* Acquire: the consumer has finished with the bytes that we are about to overwrite. */
    uint64_t taken = atomic_load_explicit(&ring->memory->taken, memory_order_acquire);
    return ring->capacity - MIN(ring->position - taken, ring->capacity);
}

bool ring_write(struct ring *ring, const struct iovec *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    if (size > ring_room(ring))
        return false;

    for (const struct iovec *part = parts; part < parts + count; part++) {
        if (!part->iov_len)
            continue;
        size_t offset = ring->position & (ring->capacity - 1);
        size_t before_wrap = MIN(part->iov_len, ring->capacity - offset);
        memcpy(ring->memory->bytes + offset, part->iov_base, before_wrap);
        if (before_wrap < part->iov_len)
            memcpy(ring->memory->bytes, (const char *)part->iov_base + before_wrap,
                   part->iov_len - before_wrap);
        ring->position += part->iov_len;
    }
    /* Release: the record is whole before the consumer can see it, even if we crash. */
    atomic_store_explicit(&ring->memory->written, ring->position, memory_order_release);
    return true;
}

void ring_close(struct ring *ring)
{
    atomic_store_explicit(&ring->memory->closed, true, memory_order_release);
}

size_t ring_waiting(const struct ring *ring)
{
    return atomic_load_explicit(&ring->memory->written, memory_order_acquire) - ring->position;
}

bool ring_is_closed(const struct ring *ring)
{
    /* As a byte: a stray write may have left a value that no bool has. */
    return __atomic_load_n((const unsigned char *)&ring->memory->closed, __ATOMIC_ACQUIRE);
}

ssize_t ring_take(struct ring *ring, void *buffer, size_t size)
{
    size_t waiting = ring_waiting(ring);
    if (waiting > ring->capacity || waiting % 8)
        return -EBADMSG;
    if (waiting == 0)
        return 0;

    /* Copy first and look afterwards, so that the producer cannot change what was checked. */
    size_t copied = MIN(waiting, size);
    size_t offset = ring->position & (ring->capacity - 1);
    size_t before_wrap = MIN(copied, ring->capacity - offset);
    memcpy(buffer, ring->memory->bytes + offset, before_wrap);
    memcpy((char *)buffer + before_wrap, ring->memory->bytes, copied - before_wrap);

    size_t whole = 0;
    while (whole + 8 <= copied) {
        uint32_t length;
        memcpy(&length, (char *)buffer + whole, sizeof length);
        if (length == 0 || length % 8 || length > copied - whole)
            break;
        whole += length;
    }
    if (whole == 0)
        return -EBADMSG;
    ring->position += whole;
    atomic_store_explicit(&ring->memory->taken, ring->position, memory_order_release);
    return (ssize_t)whole;
}
