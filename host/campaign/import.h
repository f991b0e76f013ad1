/* Adds a meter's log to each run of a stored campaign. */
#pragma once

#include "import/import.h"

struct import_counts {
    size_t runs;
    size_t unmeasured; /* runs that the log gives no whole figure for */
};

/* Amends the traces, and then log.jsonl, whose first form is kept as log.recorded.jsonl. */
int campaign_import(const char *path, const struct import_request *request,
                    struct import_counts *counts);
