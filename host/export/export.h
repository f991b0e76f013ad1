/* Streams a trace, or a part of it, into another format. */
#pragma once

#include "analysis/summary.h"
#include "base/text.h"

struct export_request {
    const char *input, *output;
    const struct export_format *format;
    /* With neither of these two, everything is exported. */
    struct strings metrics; /* each a name, or a list of names and glob patterns */
    bool regions;
    bool is_wide;                   /* a column for each metric, on one grid of time */
    uint64_t interval_ns;           /* of its rows; 0 for the run's */
    struct summary_options options; /* its window, formulas and progress */
};

/* By `name`, or if that is NULL by the output's extension. Fails with the choices. */
int export_choose_format(struct export_request *request, const char *name);

/* Why the options do not go together, or NULL. The format must be chosen. */
const char *export_contradiction(const struct export_request *request);

/* Adds to `warnings` what the output's reader should know. */
int export_trace(const struct export_request *request, struct strings *warnings);
