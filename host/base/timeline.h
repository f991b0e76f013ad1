/* A metric over time in a fixed number of buckets, which keep the peaks of all samples. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Scaled values of a gauge, or rates per second of a counter. All are NaN where unknown. */
struct bucket {
    double min, mean, max;
};

/* Zeroed, it is absent. */
struct timeline {
    uint64_t from, to; /* trace times, divided evenly among the buckets */
    size_t count;
    struct bucket *buckets;
};

/* The trace time at which a bucket begins; `index` may be `count`. */
uint64_t timeline_time(const struct timeline *timeline, size_t index);
/* Makes it that of a high-water mark: the highest value of any series so far. */
void timeline_keep_highest(struct timeline *timeline);
void timeline_free(struct timeline *timeline);
