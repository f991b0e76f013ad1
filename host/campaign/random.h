/* Seeded random numbers. Stored campaigns depend on this exact sequence, so it must not change. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

/* One of the many independent sequences of a seed. */
struct random random_stream(uint64_t seed, uint64_t stream);

/* From 0 to `limit` - 1. */
size_t random_below(struct random *random, size_t limit);

/* Fills `order` with a permutation of 0 to `count` - 1. */
void random_order(struct random *random, size_t *order, size_t count);
