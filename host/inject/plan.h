/* What the recorder has asked for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/agent_plan.h"

struct agent_plan {
    char *variable; /* NAME=VALUE, to pass on; NULL if the agent is idle */
    const char *agent;
    const char *folder;
    const char *link;
    uint64_t interval_ns;
    uint64_t timeout_ns;
    long responsible_pid;
    char **tokens; /* enum plan_token_field, for each */
    size_t token_count;
    bool recorder_was_stuck;
    bool may_refuse; /* the command's first program has yet to reach its main */
};

/* False if there is no plan for this agent. */
bool plan_read(struct agent_plan *plan);

/* Whether `text`, the variable or its value, is this plan and not that of another metrihost. */
bool plan_is_in(const struct agent_plan *plan, const char *text);

/* PLAN_IS_STUCK, in such a text. */
bool plan_says_stuck(const char *text);
void plan_set_stuck(char *text, bool is_stuck);
