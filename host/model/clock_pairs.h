/* Two clocks read at the same moments, by which a time of one is turned into the other's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The facts that pair a run's CLOCK_MONOTONIC with the clocks that other tools stamp with. */
#define FACT_CLOCK_TSC "clock.tsc"
#define FACT_CLOCK_RAW "clock.raw"
#define FACT_CLOCK_WALL "clock.wall"

struct clock_pair {
    uint64_t from, to;
    uint64_t error; /* how far off `from` can be */
};

/* An ARRAY, with `from` rising. */
struct clock_pairs {
    struct clock_pair *items;
    size_t count;
};

/* "FROM:TO:ERROR", with spaces between. The caller frees it. */
char *clock_pairs_encode(const struct clock_pairs *pairs);
/* Adds to empty `pairs`. False unless there are two or more, and both clocks rise. Takes NULL. */
bool clock_pairs_decode(const char *text, struct clock_pairs *pairs);

/* Along the line through the two nearest pairs. With fewer than two, the time is unchanged. */
uint64_t clock_pairs_convert(const struct clock_pairs *pairs, uint64_t time);
/* Ticks of `to` for one of `from`, over all of two or more pairs. */
double clock_pairs_rate(const struct clock_pairs *pairs);
/* In ticks of `from`: the worst reading's error, plus how unevenly the clocks were seen to run. */
double clock_pairs_error(const struct clock_pairs *pairs);

void clock_pairs_free(struct clock_pairs *pairs);
