/* The counters that regions take their costs from, each read into a curve. */
#pragma once

#include "analysis/curve.h"
#include "analysis/digest.h"

/* Who can share a series: the thread that holds it, its run's threads, or its host's. */
enum reach { OF_THREAD, OF_RUN, OF_HOST };

struct source {
    struct curve curve;
    size_t metric; /* of the summary */
    const struct archive *archive;
    const struct sources *among;
};

/* Set `reach` and `wanted`; the rest starts as zero. */
struct sources {
    enum reach reach;
    const bool *wanted; /* by metric */
    struct source *items;
    size_t count;
    bool is_divided; /* among the threads that use them */
};

/* Adds the series of some locations of an open archive. */
void sources_list(struct sources *sources, const struct archive *archive,
                  const struct trace_location *const *locations, size_t count);
int sources_read(struct sources *sources);
void sources_divide(struct sources *sources);
void sources_free(struct sources *sources);
