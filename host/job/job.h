/* A run as one rank of a parallel job: its folder, its node's recorder, and the job's end. */
#pragma once

#include "job/ranks.h"
#include "model/job_part.h"
#include "record/record.h"

/*
 * Like record_run. result->folder is the job's if this rank was the last of all to finish, and
 * otherwise NULL.
 */
int job_run(const struct record_options *options, const struct rank *rank,
            struct record_result *result);
