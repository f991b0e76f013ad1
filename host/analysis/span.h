/* The stretch of time that a summary covers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A side that is not cut is the run's own, and the readings just beyond it count. */
struct span {
    uint64_t from, to;
    bool cut_from, cut_to;
};

/* `time`, moved onto the span if it lies outside. */
static inline uint64_t span_clamp(const struct span *span, uint64_t time)
{
    return time < span->from ? span->from : time > span->to ? span->to : time;
}

/* The same for the sides that are cut only. */
static inline uint64_t span_cut(const struct span *span, uint64_t time)
{
    if (span->cut_from && time < span->from)
        return span->from;
    return span->cut_to && time > span->to ? span->to : time;
}

/* A moment at a cut belongs to the later span, so that neighbours add up. */
static inline bool span_holds(const struct span *span, uint64_t time)
{
    return (!span->cut_from || time >= span->from) && (!span->cut_to || time < span->to);
}
