#include <stdlib.h>

#include "common/clock.h"
#include "model/clock_pairs.h"
#include "record/session.h"

enum { MOST_PAIRS = 16, TRIES = 4 };

#if defined __x86_64__
static uint64_t read_tsc(void)
{
    __builtin_ia32_lfence();
    return __builtin_ia32_rdtsc();
}
#elif defined __aarch64__
static uint64_t read_tsc(void)
{
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks)::"memory");
    return ticks;
}
#endif

static uint64_t read_raw(void)
{
    return clock_read(CLOCK_MONOTONIC_RAW);
}

static uint64_t read_wall(void)
{
    return clock_read(CLOCK_REALTIME);
}

static const struct {
    const char *fact;
    uint64_t (*read)(void);
} clocks[] = {
#if defined __x86_64__ || defined __aarch64__
    {FACT_CLOCK_TSC, read_tsc},
#endif
    {FACT_CLOCK_RAW, read_raw},
    {FACT_CLOCK_WALL, read_wall},
};

struct other_clocks {
    struct source source;
    struct session *session;
    struct clock_pairs pairs[COUNT_OF(clocks)];
    uint64_t period; /* doubles whenever the pairs are thinned */
    uint64_t next;
};

/* The narrowest of a few tries, as any one may be interrupted. */
static struct clock_pair read_pair(uint64_t (*read)(void))
{
    struct clock_pair best = {.error = UINT64_MAX};
    for (int i = 0; i < TRIES; i++) {
        uint64_t before = clock_now();
        uint64_t value = read();
        uint64_t error = (clock_now() - before + 1) / 2;
        if (error < best.error)
            best = (struct clock_pair){.from = before + error, .to = value, .error = error};
    }
    return best;
}

static void keep_every_other(struct clock_pairs *pairs)
{
    pairs->count /= 2;
    for (size_t i = 0; i < pairs->count; i++)
        pairs->items[i] = pairs->items[2 * i];
}

static void read_all(struct source *source)
{
    struct other_clocks *others = (struct other_clocks *)source;
    bool is_full = others->pairs[0].count == MOST_PAIRS;
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        if (is_full)
            keep_every_other(&others->pairs[i]);
        *array_push(&others->pairs[i]) = read_pair(clocks[i].read);
    }
    if (is_full)
        others->period *= 2;
    others->next = clock_now() + others->period;
}

static void attend(struct source *source)
{
    if (clock_now() >= ((struct other_clocks *)source)->next)
        read_all(source);
}

static void finish(struct source *source)
{
    struct other_clocks *others = (struct other_clocks *)source;
    read_all(source);
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        AUTO_FREE char *text = clock_pairs_encode(&others->pairs[i]);
        channel_fact(&others->session->channel, clocks[i].fact, text);
    }
}

static void free_clocks(struct source *source)
{
    struct other_clocks *others = (struct other_clocks *)source;
    for (size_t i = 0; i < COUNT_OF(clocks); i++)
        clock_pairs_free(&others->pairs[i]);
    free(others);
}

void other_clocks_prepare(struct session *session)
{
    static const struct source_methods methods = {
        .begin = read_all, .attend = attend, .finish = finish, .free = free_clocks};
    struct other_clocks *others = xcalloc(1, sizeof *others);
    others->source = (struct source){.methods = &methods, .fd = -1};
    others->session = session;
    others->period = NS_PER_S / 2;
    session_add_source(session, &others->source);
}
