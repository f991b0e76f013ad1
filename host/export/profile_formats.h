/* The formats that hold the sum of the stack samples, and no timeline. */
#pragma once

#include "export/export.h"

struct profile_format {
    bool is_binary;
    bool has_detail; /* source lines and counters */
    void (*write)(FILE *out, const struct summary *summary);
};

extern const struct profile_format folded_format, pprof_format;

/* As export_trace. */
int export_profile(const struct export_request *request, const struct profile_format *format,
                   struct strings *warnings);
