/* The ring buffer that mmap gives of a perf_event. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* A record may wrap around the ring's end. `position` counts as data_head and data_tail do. */
static inline void perf_ring_copy(const struct perf_event_mmap_page *page, uint64_t position,
                                  void *to, size_t size)
{
    const char *data = (const char *)page + page->data_offset;
    size_t offset = position & (page->data_size - 1);
    size_t before_wrap = MIN(size, page->data_size - offset);
    memcpy(to, data + offset, before_wrap);
    memcpy((char *)to + before_wrap, data, size - before_wrap);
}
