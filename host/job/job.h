/* A run as one rank of a parallel job: its folder, its node's recorder, and the job's end. */
#pragma once

#include "model/job_part.h"
#include "record/record.h"

/* By a launcher's variables: 1 for a rank of a job with several, 0 for all else, or an error. */
int job_detect(struct job_part *part);

/* Like record_run. result->folder is the job's for the last rank to finish, and otherwise NULL. */
int job_record(const struct record_options *options, const struct job_part *part,
               struct record_result *result);
