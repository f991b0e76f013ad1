/* What a worker is started with, and what its two modes share. */
#pragma once

#include "common/plugin.h"
#include "helpers/worker/protocol.h"

struct worker_request {
    struct worker_status *status;
    const char *name;
    const char *library;
    char **tokens; /* ended by NULL */
};

void worker_record(const struct worker_request *request);
void worker_trial(const struct worker_request *request);

/* plugin_open and plugin_read_tables, watched for a hang or a crash. Sets status->path once the
 * library is open. */
int worker_load(const struct worker_request *request, struct plugin *plugin);

void worker_say(char word);
/* Reports a step, and returns whether to take the next. */
bool worker_step_done(const struct worker_request *request, int error);
