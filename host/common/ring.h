/*
 * A queue of records from one producer to one consumer, without locks. It works across processes:
 * each side has its own `struct ring`, and the consumer trusts nothing in the shared memory.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

struct ring_memory {
    _Alignas(64) _Atomic uint64_t written;
    _Atomic bool closed; /* the producer will write no more */
    _Alignas(64) _Atomic uint64_t taken;
    _Alignas(64) unsigned char bytes[];
};

struct ring {
    struct ring_memory *memory;
    size_t capacity;   /* a power of two */
    uint64_t position; /* this side's own count of bytes */
};

size_t ring_memory_size(size_t capacity);

/* `memory` is zeroed, and of ring_memory_size(capacity) bytes. */
struct ring ring_over(void *memory, size_t capacity);

/* For the producer: the bytes that are free. Only its own writes make that less. */
size_t ring_room(const struct ring *ring);
/* Writes all the parts as one record, or returns false if there is no room. Signal-safe. */
bool ring_write(struct ring *ring, const struct iovec *parts, size_t count);
void ring_close(struct ring *ring);

/* The number of bytes waiting. */
size_t ring_waiting(const struct ring *ring);
bool ring_is_closed(const struct ring *ring);

/*
 * Moves as many whole records as fit into `buffer` and returns their size, or -EBADMSG if the
 * ring is damaged. A record begins with its size, as a uint32_t that is a multiple of 8.
 */
ssize_t ring_take(struct ring *ring, void *buffer, size_t size);
