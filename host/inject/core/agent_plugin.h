/* One plugin of the plan, and how it is brought to the point where counters can be added. */
#pragma once

#include "common/counters.h"
#include "inject/core/core.h"

struct agent_plugin {
    uint32_t index;
    size_t first_token; /* in the plan */
    size_t token_count;
    bool at_ticks;
    bool at_boundaries;

    void *library;
    char *load_failure;
    struct driver driver;
    bool is_the_programs; /* it is in the program's namespace, and shares its libc */
    bool is_running;
    bool asked_for_agent; /* through the extension, as a plugin that usually counts from outside */
    struct counters *process_counters; /* of a per-process plugin */
};

extern struct agent_plugins {
    struct agent_plugin items[PLAN_MOST_PLUGINS];
    size_t count;
} agent_plugins __attribute__((visibility("hidden")));

/* Why the command must not reach its main, or NULL. */
extern char *agent_refusal __attribute__((visibility("hidden")));

/* Fills agent_plugins. */
void agent_plugin_read_plan(void);

/* Sets `library`, or `load_failure`. */
void agent_plugin_load(struct agent_plugin *plugin, struct activity *activity);

/* Sets `is_running`, or reports why not. */
void agent_plugin_start(struct agent_plugin *plugin, struct channel *channel);

/* Before the command's main, sets agent_refusal. */
void agent_plugin_refuse(const struct agent_plugin *plugin, const char *reason);

/* Reports fail_message() as a loss; before the command's main, also as a refusal. */
void agent_plugin_report_failure(const struct agent_plugin *plugin, struct channel *channel);

void agent_plugin_synchronize(struct agent_plugin *plugin, SCOREP_MetricSynchronizationMode mode);

/*
 * No hardware counts the joules of one process, so they are the machine's, and each thread that
 * reads them sees the same. This leaves them to the first thread of one process on the node. The
 * contract cannot hand `is_responsible` over, so the analysis marks a total that ends early.
 */
void agent_plugin_drop_shared_energy(struct counters *counters);

bool agent_plugin_is_per_thread(const struct agent_plugin *plugin);
/* Whether its samples are collected only at the end of the process. */
bool agent_plugin_is_postponed(const struct agent_plugin *plugin);
/* Whether the address lies in a plugin's own library. */
bool agent_plugin_holds(const void *address);
