/* What a run is asked to do. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"
#include "base/text.h"

enum { ANY_SOURCE = -1 }; /* as bundled_find gives for a name that is no source */

/* A name for the bundled plugins. */
struct event_request {
    char *token;
    char *label; /* as typed */
    char *set;   /* the first that has it, as typed; or NULL */
    int source;  /* an index of record/bundled.h, or ANY_SOURCE */
};

struct plugin_request {
    char *name;
    char *library; /* for dlopen */
    struct strings tokens;
};

struct selection {
    ARRAY(struct event_request) events;
    ARRAY(struct plugin_request) plugins;
    struct strings meters;      /* as typed */
    struct strings energy_from; /* names */
    struct strings formulas;
    struct strings warnings;
    bool adds_to_defaults; /* a list or a set began with '+' */
};

struct region_options {
    uint64_t depth; /* 0 if not given */
    struct strings included;
    struct strings excluded;
    bool reads_counters;
    bool takes_markers; /* those of other tools */
};

struct driver;
struct session;

/* How host/job makes a run a part of a parallel job: a rank, or the recorder of a node. */
struct job_hooks {
    const char *job_id;            /* "" if unknown */
    uint64_t ranks, ranks_on_node; /* 0 if unknown */
    bool is_node;
    bool is_first_rank; /* it runs the plugins that run once in a job */
    bool spans_nodes;   /* the launcher says that the job has ranks elsewhere */
    int connection;     /* to the node's recorder, which must stay open; or -1 */

    /* Called in this order. Once the command is forked, so that it inherits nothing from this. */
    void (*after_fork)(void);
    void (*record_facts)(struct session *session);
    /* For each bundled plugin that has started. May be NULL. */
    void (*note_plugin)(struct session *session, const struct driver *driver);
    /* After all plugins are prepared. */
    int (*add_sources)(struct session *session);
};

struct live_value {
    const char *name;
    const char *unit;
    double value; /* NaN if unknown */
    bool is_rate;
    bool is_estimate;
};

struct record_options {
    char **command;    /* may be NULL with `pids` or `system_wide` */
    ARRAY(pid_t) pids; /* running processes to measure */
    bool system_wide;
    const char *cgroup;   /* to measure, or NULL */
    const char *user;     /* may be NULL */
    const char *folder;   /* NULL for the default */
    uint64_t duration_ns; /* 0 for no limit */
    uint64_t interval_ns;
    bool is_interval_given;
    uint64_t plugin_timeout_ns; /* 0 for no limit */
    uint64_t stacks_hz;         /* 0 unless the user asked for stacks */
    bool no_stacks;
    bool per_thread;
    bool whole_arguments; /* of each process, not only those that name files */
    bool no_signals;      /* the agent may not interrupt the target to read a plugin */
    struct selection selection;
    struct region_options regions;
    struct job_hooks *job_hooks; /* NULL outside a job */
    /* If set, it shows a line of advice before the command starts. */
    void (*tell)(const char *text);
    /* If set, it is called about once a second. */
    void (*live)(double seconds, const struct live_value *values, size_t count);
};
