/* The command lines with which a campaign starts `metrihost run`. */
#pragma once

#include "campaign/runner.h"
#include "common/clock.h"

#define INVOCATION_SERVER_INTERVAL_NS (10 * NS_PER_MS)

/* Each adds to `words`, and `path` is where the trace goes. */
void invocation_of_run(struct strings *words, const struct runner *runner,
                       enum runner_purpose purpose, const struct configuration *configuration,
                       const char *path);
void invocation_of_server(struct strings *words, const struct runner *runner,
                          const struct configuration *configuration, const char *path);
void invocation_of_script(struct strings *words, const char *script);
