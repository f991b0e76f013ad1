/* CSV with a row for each interval of one time grid, and a column for each metric. */
#pragma once

#include <stdio.h>

#include "export/export.h"
#include "job/stored_job.h"

/* An `interval` of 0 is the run's. `wanted` is by the index of the job's metrics. */
int wide_write(FILE *stream, const struct export_request *request, uint64_t interval,
               const struct stored_job *job, const bool *wanted, struct strings *warnings);
