/* What a worker is started for, and what its two jobs share. */
#pragma once

#include "common/plugin.h"
#include "helpers/worker/protocol.h"

struct job {
    struct worker_status *status;
    const char *name;
    const char *library;
    char **tokens; /* ended by NULL */
};

void job_record(const struct job *job);
void job_trial(const struct job *job);

/* plugin_open and plugin_read_tables, on the record. Sets status->path once the library is open. */
int job_load(const struct job *job, struct plugin *plugin);

void job_say(char word);
/* Reports a step, and returns whether to take the next. */
bool job_step_done(const struct job *job, int error);
