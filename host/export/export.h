/* Streams a trace, or a part of it, into another format. */
#pragma once

#include "analysis/summary.h"
#include "base/text.h"

struct export_request {
    const char *input, *output, *format;
    /* With neither of these two, everything is exported. */
    struct strings metrics; /* each a name, or a list of names and glob patterns */
    bool regions;
    struct summary_options options; /* its window, formulas and progress */
};

/* Fails with the choices if there is no such format. */
int export_check_format(const char *format);
/* The format that the extension of `path` stands for, or NULL. */
const char *export_format_of(const char *path);

/* Adds to `warnings` what the output's reader should know. */
int export_trace(const struct export_request *request, struct strings *warnings);
