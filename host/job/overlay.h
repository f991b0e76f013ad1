/* Lays the timelines of a run or job over Score-P's trace of the same execution. */
#pragma once

#include "job/scorep_trace.h"
#include "job/stored_job.h"

/* Where one of our runs lies in Score-P's trace. */
struct overlay_place {
    const struct scorep_process *process; /* the run's own if `is_alone`, else one on its node */
    bool is_alone;                        /* the run is of that one process */
    struct clock_pairs to_timer;          /* from the run's clock to Score-P's timer on that node */
    struct clock_pairs to_trace;          /* and from that timer's ticks to the trace's */
    uint64_t units_a_tick;                /* of the clock in `to_timer` */
    const char *timer;                    /* as SCOREP_TIMER names it */
    double error_ns;
};

/* overlay_place.c. `facts` are the run's. `place` is zeroed, and must be freed even if it fails. */
int overlay_place_find(struct overlay_place *place, const struct scorep_trace *scorep,
                       const struct stored_job *job, const struct job_run *run,
                       const struct facts *facts);
/* From a time of the run to one of Score-P's trace. */
uint64_t overlay_place_time(const struct overlay_place *place, uint64_t time);
void overlay_place_free(struct overlay_place *place);
/* The first of Score-P's nodes on which the job has no run, or NULL. */
const char *overlay_unmeasured_host(const struct scorep_trace *scorep,
                                    const struct stored_job *job);

/* Makes the archive in an empty folder. Adds to `remarks` how well the clocks agree, and more. */
int overlay_write(const struct stored_job *job, const char *scorep_path, const char *folder,
                  struct strings *remarks);
