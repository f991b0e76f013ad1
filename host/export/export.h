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
    struct summary_options options; /* its window, formulas and progress */
};

/* By `name`, or if that is NULL by the output's extension. Fails with the choices. */
int export_choose_format(struct export_request *request, const char *name);

/* Adds to `warnings` what the output's reader should know. */
int export_trace(const struct export_request *request, struct strings *warnings);
