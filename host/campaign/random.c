#include "campaign/statistics.h"

/* SplitMix64 (Steele, Lea and Flood, 2014). */
static uint64_t next(struct random *random)
{
    uint64_t bits = random->state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return bits ^ (bits >> 31);
}

struct random random_stream(uint64_t seed, uint64_t stream)
{
    struct random mixer = {seed};
    mixer.state = next(&mixer) ^ stream;
    return (struct random){next(&mixer)};
}

size_t random_below(struct random *random, size_t limit)
{
    return (size_t)(((next(random) >> 32) * limit) >> 32);
}

void random_order(struct random *random, size_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t place = random_below(random, i + 1);
        order[i] = place == i ? i : order[place];
        order[place] = i;
    }
}
