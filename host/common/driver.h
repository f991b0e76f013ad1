/*
 * Walks a plugin through what the contract has once a process: set-up, tokens, BEGIN, END and
 * finalize. common/counters.h has the rest. The host, the worker and the agent all use both, so
 * neither exits, even when out of memory.
 */
#pragma once

#include "common/activity.h"
#include "common/plugin.h"

enum { DRIVER_MOST_METRICS = 4096 };

struct driver_metric {
    SCOREP_Metric_Plugin_MetricProperties properties; /* our copy, under its name in the trace */
    char *plugin_name;                                /* for add_counter */
    size_t token;                                     /* which driver_add_token gave it */
    bool asked_by_name;
};

/* Load `plugin`, set what else applies, and leave the rest zeroed. */
struct driver {
    struct plugin plugin;
    const char *source;        /* its name in the trace; NULL for the plugin's own */
    struct activity *activity; /* may be NULL */

    struct driver_metric *metrics;
    size_t metric_count;
    size_t token_count;
    bool initialize_called;
    uint64_t initialized_at;
};

const char *driver_source(const struct driver *driver);

/* With no `host`, the plugin is driven through the plain contract. driver_finalize must follow. */
int driver_initialize(struct driver *driver, const struct metrihost_host *host,
                      const struct metrihost_target *target);

/*
 * Adds a token's metrics; one that is named like the token takes `label`, unless that is NULL.
 * Returns -ENOENT if the plugin does not know the token, -ENOTSUP if it cannot measure it here.
 */
int driver_add_token(struct driver *driver, const char *token, const char *label);
/* Takes back the metrics of the last token. */
void driver_drop_token(struct driver *driver);

/* The extension's callbacks of these names; false without them. */
bool driver_needs_agent(const struct driver *driver, const char *token);
bool driver_lacks_hardware(const struct driver *driver);

/* The extension's `start`. */
int driver_start(struct driver *driver);
void driver_synchronize(struct driver *driver, SCOREP_MetricSynchronizationMode mode);
void driver_command_ended(struct driver *driver, const struct rusage *usage);
void driver_finalize(struct driver *driver);
/* Only the call, where other threads may still look at `metrics`. */
void driver_finalize_plugin(struct driver *driver);

/* The plugin's own words for its last failure, or else `otherwise`. */
const char *driver_explain(const struct driver *driver, const char *otherwise);
