/* Adds a meter's log to a stored run, or to a job on one node. */
#pragma once

#include "base/text.h"
#include "import/meter_log.h"

struct import_request {
    const struct meter_spec *spec;
    const struct meter_log *log;
    const char *file;                  /* the log's name */
    const struct strings *energy_from; /* empty leaves the total as it is */
};

/* Whether the log has readings at the run's time. Changes nothing; -ERANGE tells how far off. */
int import_check(const char *path, const struct import_request *request);

/* Replaces an earlier import of that name. A log that misses the run is marked invalid. */
int import_into(const char *path, const struct import_request *request);
