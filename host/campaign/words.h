/* Findings in words and figures, the same in every format. Numbers come by value, for printf. */
#pragma once

#include "campaign/results.h"

struct phrase {
    char text[128];
};

/* "0.904 [0.895, 0.912]" */
struct phrase words_ratio(struct ratio ratio);
/* "9.6% less", "14.4 times as much", or else the verdict. */
struct phrase words_change(struct ratio ratio);
/* To follow a name: " ~" for an estimate, " *" for any other mark, or "" if exact. */
const char *words_sign(enum run_quality quality);
/* "s", unless `count` is 1. */
const char *words_plural(size_t count);

/* "45s", "3m 20s", "2h 05m" */
struct phrase words_duration(double seconds);
const char *words_verdict(enum verdict verdict);
bool words_shows_difference(struct ratio ratio);

/* "B uses 9.6% less energy than A, 95% CI [8.8, 10.5]". The caller frees it. */
char *words_sentence(const struct results *results, size_t column, size_t configuration);

/* How the intervals were made and what the energy covers. The caller frees it. */
char *words_method(const struct results *results);

/* Whether leaving out outliers changes a configuration's figures or its comparison. */
bool words_outliers_matter(const struct results *results, size_t configuration);
