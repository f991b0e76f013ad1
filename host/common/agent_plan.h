/* What the recorder and the agent tell each other, besides records. */
#pragma once

#include "common/activity.h"

/*
 * The variable holds fields, each ended by PLAN_SEPARATOR: those of enum plan_field once, then
 * those of enum plan_token_field for each token. The tokens of one plugin are next to each other.
 */
#define PLAN_VARIABLE "METRIHOST_AGENT"
#define PLAN_SEPARATOR "\x1f"

enum plan_field {
    PLAN_COMMAND,     /* its process id, which the first agent overwrites with zeros */
    PLAN_IS_STUCK,    /* 0, or 1 if the parent has just waited for the recorder in vain */
    PLAN_AGENT,       /* as in LD_PRELOAD; any other agent in the process stays idle */
    PLAN_FOLDER,      /* of the agent's core */
    PLAN_RESPONSIBLE, /* the id of the process that measures the node's energy; 0 for none */
    PLAN_LINK,        /* the value of LINK_VARIABLE, which a nested run replaces */
    PLAN_INTERVAL_NS, /* 0 for no signals */
    PLAN_TIMEOUT_NS,
    PLAN_FIELD_COUNT,
};

enum plan_token_field {
    PLAN_NAME,
    PLAN_SOURCE,
    PLAN_LIBRARY,
    PLAN_TOKEN,
    PLAN_LABEL,
    PLAN_WHEN,
    PLAN_TOKEN_FIELD_COUNT,
};

#define PLAN_AT_TICKS "ticks"
#define PLAN_AT_BOUNDARIES "boundaries"

enum { PLAN_MOST_PLUGINS = 32, PLAN_TRACKED_TOKENS = 64 };

/* The table of each of the agent's rings: what the recorder must know if the process dies. */
struct agent_status {
    struct activity activity;
    _Atomic uint32_t plugin;      /* to which `activity` applies, by its place in the plan */
    _Atomic uint32_t undelivered; /* a bit for each plugin that still holds samples */
    _Atomic uint32_t unmeasured;  /* threads and children for which the agent could not start */
    /* A bit for each of the plan's first PLAN_TRACKED_TOKENS tokens. */
    _Atomic uint64_t known_tokens;
    _Atomic uint64_t unknown_tokens;
    _Atomic uint64_t deferred_tokens; /* unknown in the first program, which may be a wrapper */
};
