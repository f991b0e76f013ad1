/*
 * Means, ratios and their intervals. A sample has one value for each block, and NaN where the
 * block has no usable run. A result that cannot be had is NaN too.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Seeded random numbers. Stored campaigns depend on this exact sequence, so it must not change. */
struct random {
    uint64_t state;
};

/* One of the many independent sequences of a seed. */
struct random random_stream(uint64_t seed, uint64_t stream);

/* From 0 to `limit` - 1. */
size_t random_below(struct random *random, size_t limit);

/* Fills `order` with a permutation of 0 to `count` - 1. */
void random_order(struct random *random, size_t *order, size_t count);

struct sample {
    const double *values;
    size_t count;
    /* How far the mean moves with one standard error of an estimate that all values share. */
    double shared_error;
    size_t estimate; /* which one that is; the errors of different ones are independent */
};

/* So many, all NaN. The caller frees them. */
double *statistics_unknown_values(size_t count);

struct mean {
    size_t count;
    double value, deviation, low, high;
};

enum ratio_verdict {
    VERDICT_TOO_FEW,
    VERDICT_UNBOUNDED,
    VERDICT_NOT_SHOWN,
    VERDICT_LESS,
    VERDICT_MORE
};

struct ratio {
    size_t count; /* of blocks in which both have a value */
    double value, low, high;
    enum ratio_verdict verdict;
    bool on_log_scale;
};

/* The t that holds `confidence` of Student's distribution between -t and t. */
double statistics_student(double confidence, size_t degrees);

struct mean statistics_mean(struct sample sample, double confidence);

/*
 * `candidate` over `baseline`. Of positive values, the geometric mean of the blocks' ratios, with a
 * paired t interval on the log scale. Values that may be 0 or less have no logarithm, and get the
 * ratio of their means with Fieller's interval.
 */
struct ratio statistics_ratio(struct sample baseline, struct sample candidate, double confidence);

/*
 * The ratio of the means of runs that are not paired, with Welch's interval on the log scale, or
 * Fieller's if a value is negative. `count` is that of the smaller sample.
 */
struct ratio statistics_unpaired_ratio(struct sample baseline, struct sample candidate,
                                       double confidence);

/* The same ratio with a percentile interval, from blocks drawn with replacement. */
struct ratio statistics_bootstrap(struct sample baseline, struct sample candidate,
                                  double confidence, struct random random);

struct quartiles {
    double lower, median, upper;
};

/* Interpolated linearly, which is the default of R and numpy. */
struct quartiles statistics_quartiles(struct sample sample);

/* Of the blocks' differences. Both effect sizes are positive if the candidate is greater. */
struct rank_test {
    double p;             /* two-sided; exact up to 50 differences, and blocks with none drop out */
    double rank_biserial; /* from -1 to 1 */
    double cohens_d;      /* the mean difference, in their standard deviations */
};

struct rank_test statistics_rank_test(struct sample baseline, struct sample candidate);

/* Sets the flag of each value that lies far from the median, and leaves the other flags. */
void statistics_flag_outliers(struct sample sample, bool *flags);
