/* Derived metrics: NAME=FORMULA, as --derive takes it. docs/derived.md has the grammar. */
#pragma once

#include "base/memory.h"
#include "base/text.h"

enum { FORMULA_MAX_DEPTH = 64, FORMULA_MAX_LENGTH = 4096 };

struct formula {
    char *name;           /* ends in ":u" if a metric was found only with that label */
    char *unit;           /* as in NAME[UNIT]=FORMULA, or NULL */
    char *expression;     /* as typed */
    ARRAY(size_t) inputs; /* the metrics that it uses, each once, as indexes into `metrics` */
    ARRAY(struct formula_step) steps;
};

/*
 * `metrics` are the names that it may use; add each formula's name to them to let later ones build
 * on it. Fails with -ENOENT for an unknown metric, -EEXIST for a name that is taken, and otherwise
 * -EINVAL. The message has further lines, which point at the error. On failure `*formula` is empty.
 */
int formula_parse(struct formula *formula, const char *definition, const struct strings *metrics);

/*
 * `values` are laid out as `metrics` was, with NaN for unknown. The result is NaN if a value that
 * it uses is, after a division by zero, and on overflow.
 */
double formula_evaluate(const struct formula *formula, const double *values, double seconds);

/*
 * The unit that was given. Without one, joules over one metric or over seconds have theirs, such as
 * "J/B", or "J/tokens" by the name of a count; anything else has "". `units` are laid out as
 * `metrics`. The caller frees it.
 */
char *formula_unit(const struct formula *formula, const struct strings *metrics,
                   const struct strings *units);

/* Adds the definitions of kwh and co2, for an intensity such as "380" or "380g/kWh". */
int formula_add_carbon(struct strings *definitions, const char *intensity);

void formula_free(struct formula *formula);
