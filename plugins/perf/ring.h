/* The buffer into which the kernel writes an event's records. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

enum { RING_LONGEST_RECORD = 1152 }; /* the exit of a member of the longest group */

struct ring {
    struct perf_event_mmap_page *control;
    size_t size;
};

/* Maps from a page up to `size` bytes, as far as locked memory allows. Returns 0 or -ENOBUFS. */
int ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* Hands over records until there is none or `take` leaves one. False if any may have been lost. */
bool ring_drain(struct ring *ring, bool (*take)(const struct perf_event_header *, void *context),
                void *context);
