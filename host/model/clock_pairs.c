#include "model/clock_pairs.h"

#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

char *clock_pairs_encode(const struct clock_pairs *pairs)
{
    CLEANUP(strings_free) struct strings words = {0};
    array_for_each (pair, pairs)
        strings_format(&words, "%" PRIu64 ":%" PRIu64 ":%" PRIu64, pair->from, pair->to,
                       pair->error);
    return strings_join(&words, " ");
}

static bool decode_pair(const char *word, struct clock_pair *pair)
{
    CLEANUP(strings_free) struct strings fields = {0};
    strings_split(&fields, word, ":");
    return fields.count == 3 && parse_count(fields.items[0], 0, INT64_MAX, &pair->from) == 0 &&
           parse_count(fields.items[1], 0, INT64_MAX, &pair->to) == 0 &&
           parse_count(fields.items[2], 0, INT64_MAX, &pair->error) == 0;
}

bool clock_pairs_decode(const char *text, struct clock_pairs *pairs)
{
    CLEANUP(strings_free) struct strings words = {0};
    strings_split(&words, text ? text : "", " ");
    array_for_each (word, &words) {
        struct clock_pair *pair = array_push(pairs);
        if (!decode_pair(*word, pair))
            return false;
        if (pairs->count > 1 && (pair->from <= pair[-1].from || pair->to <= pair[-1].to))
            return false;
    }
    return pairs->count >= 2;
}

/* Differences are taken first, since a double cannot hold a clock's value to the tick. */
static double difference(uint64_t a, uint64_t b)
{
    return (double)(int64_t)(a - b);
}

static double rate_between(const struct clock_pair *a, const struct clock_pair *b)
{
    return difference(b->to, a->to) / difference(b->from, a->from);
}

uint64_t clock_pairs_convert(const struct clock_pairs *pairs, uint64_t time)
{
    if (pairs->count < 2)
        return time;
    const struct clock_pair *pair = pairs->items;
    while (pair + 2 < pairs->items + pairs->count && pair[1].from <= time)
        pair++;
    double ticks = difference(time, pair->from) * rate_between(pair, pair + 1);
    return pair->to + (uint64_t)llround(fmax(ticks, -(double)pair->to));
}

double clock_pairs_rate(const struct clock_pairs *pairs)
{
    return rate_between(pairs->items, array_last(pairs));
}

double clock_pairs_error(const struct clock_pairs *pairs)
{
    double reading = 0, unevenness = 0;
    array_for_each (pair, pairs) {
        reading = fmax(reading, (double)pair->error);
        if (pair == pairs->items || pair == array_last(pairs))
            continue;
        /* How wrong this moment would be if only its neighbours were known. */
        double guess = difference(pair->to, pair[-1].to) / rate_between(pair - 1, pair + 1);
        unevenness = fmax(unevenness, fabs(guess - difference(pair->from, pair[-1].from)));
    }
    return reading + unevenness;
}

void clock_pairs_free(struct clock_pairs *pairs)
{
    array_free(pairs);
}
