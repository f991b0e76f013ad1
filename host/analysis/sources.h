/* The counters that regions take their costs from, each read into a curve. */
#pragma once

#include "analysis/region_fit.h"
#include "analysis/summary_builder.h"

/* Who can share a series: the thread that holds it, its run's threads, or its host's. */
enum reach { OF_THREAD, OF_RUN, OF_HOST };

struct source {
    struct curve curve;
    size_t metric; /* of the summary */
    const struct archive *archive;
    const struct sources *among;
    /* The stored energy jumps when a slow domain is read, so its domains' curves are added. */
    bool is_sum;
    struct shares *shares; /* NULL unless several threads may use it */
    struct fit *fit;       /* NULL until a region has used it */
};

/* Set `reach` and `wanted`; the rest starts as zero. */
struct sources {
    enum reach reach;
    const bool *wanted; /* by metric */
    struct source *items;
    size_t count;
    ARRAY(struct shares *) shares; /* one for each set of threads that has sources in common */
    bool is_divided;               /* among the threads that use them */
};

/* Adds the series of some locations of an open archive. */
void sources_list(struct sources *sources, const struct archive *archive,
                  const struct trace_location *const *locations, size_t count);
int sources_read(struct sources *sources);
/* Readies them for the claims of threads, which have about so many records. */
void sources_share(struct sources *sources, uint64_t records);
/* After the claims, if there were any. */
void sources_divide(struct sources *sources);
void sources_free(struct sources *sources);
