/* Tells from a launcher's variables whether this process is one rank of a parallel job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rank {
    const char *launcher;
    uint64_t number;
    uint64_t job_size;  /* 0 if unknown */
    uint64_t node_size; /* ranks on this node; 0 if unknown */
    char job_id[128];   /* fit for a file's name; "" if unknown */
};

/* Returns 1 for a rank of a job with more than one, 0 for anything else, or an error. */
int rank_detect(struct rank *rank);

/* Moves this thread, and those it starts, off the CPUs that it was bound to, if others are open. */
void rank_leave_cpus(void);
