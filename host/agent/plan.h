/* What the recorder has asked for, and each plugin's state in this process. */
#pragma once

#include "base/memory.h"
#include "link/agent_plan.h"
#include "plugin/driver.h"

struct resident {
    uint32_t index;
    char **fields; /* enum plan_token_field, for each token */
    size_t token_count;
    bool at_ticks;
    bool at_boundaries;

    struct driver driver;
    bool is_running;
    bool was_loaded;      /* by this process or one that forked it */
    bool is_the_programs; /* the program had loaded the library itself */
    bool asked_for_agent; /* through the extension, as a plugin that usually counts from outside */
    bool survives_fork;
    /* Those of its first start, which the region library holds on to. */
    const struct driver_metric *boundary_metrics;
    size_t boundary_metric_count;
};

struct plan {
    char *variable; /* NAME=VALUE, to pass on; NULL if the agent is idle */
    const char *agent;
    const char *link;
    uint64_t interval_ns;
    uint64_t timeout_ns;
    ARRAY(struct resident) residents;
    bool may_refuse; /* the command's first program has yet to reach its main */
    char *refusal;   /* why it must not, or NULL */
};

extern struct plan plan;

/* False if there is no plan for this agent. */
bool plan_read(void);
