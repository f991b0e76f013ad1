/*
 * Makes one archive of a job's runs. Event files are copied as they are: each location gets mapping
 * tables for the unified definitions, and a clock offset.
 */
#pragma once

#include "job/stored_job.h"

/* `job` is from stored_job_survey, and `folder` is empty. */
int merge_write(const struct stored_job *job, const char *folder, struct trace_progress progress);
