/* Takes a campaign from where its folder stopped to its end. */
#pragma once

#include "campaign/gate.h"

enum step_kind { STEP_SETUP, STEP_START, STEP_IDLE, STEP_WARMUP, STEP_RUN, STEP_WAIT };

struct step {
    enum step_kind kind;
    size_t number, count;                      /* among warm-ups or runs, from 1 */
    const struct configuration *configuration; /* NULL but for warm-ups and runs */
    double seconds_left;                       /* in the campaign; NaN if not yet known */
    const struct log_entry *entry;             /* NULL until the step has ended */
    const char *waiting_for;                   /* of STEP_WAIT, which has lasted a second */
};

struct engine_options {
    bool show_output;
    const struct gate *gate; /* its names are checked against the first good run or warm-up */
    /* Called before and after each step, and never during a measurement, which it would disturb. */
    void (*watch)(void *context, const struct step *step);
    void *context;
};

/* If a signal stops it, fails with -EINTR and sets *signal. */
int engine_run(const struct plan *plan, struct folder *folder, const struct engine_options *options,
               int *signal);
