/* The old names of job/job.h, until their users have changed. */
#pragma once

#include "model/job_part.h"

struct rank {
    struct job_part part;
    uint64_t number, job_size;
};

#define rank_detect(r)                                                                             \
    ({                                                                                             \
        int is = job_detect(&(r)->part);                                                           \
        (r)->number = (uint64_t)(r)->part.rank;                                                    \
        (r)->job_size = (uint64_t)(r)->part.ranks;                                                 \
        is;                                                                                        \
    })
#define job_run(options, r, result) job_record(options, &(r)->part, result)
