/* What a campaign will do, fixed before its first run. A plan owns all that it points to. */
#pragma once

#include "base/json_writer.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/facts.h"

enum { PLAN_MOST_CONFIGURATIONS = 1000, PLAN_MOST_RUNS = 1000000 };

/* One command with one value for each of its parameters. */
struct configuration {
    const char *name;
    const char *command; /* for reading, and for pasting into a shell */
    struct facts parameters;
    size_t baseline;   /* what it is compared with; its own index if nothing */
    size_t idle_group; /* the first configuration that leaves the machine in the same state */

    struct strings words;                     /* what is measured */
    struct strings environment;               /* NAME=VALUE */
    const char *prepare, *cleanup, *launcher; /* scripts for sh, or NULL */
    const char *server, *ready;               /* likewise */
    uint16_t port;        /* on which the server is ready, in place of `ready`; or 0 */
    struct strings knobs; /* the parameters that are settings of the machine */
};

/* Blocks that have the same configurations. A plan has one stage, and more if it was extended. */
struct plan_stage {
    size_t blocks;
    ARRAY(size_t) members; /* in plan.configurations */
};

struct plan_stages {
    struct plan_stage *items;
    size_t count;
};

struct plan {
    uint64_t runs, warmup, seed;
    bool seed_given, interval_given, plugin_timeout_given;
    uint64_t cooldown_ns, timeout_ns, idle_ns, interval_ns, plugin_timeout_ns;
    uint64_t warmup_ns, wait_limit_ns, ready_timeout_ns; /* 0 unless given */
    double confidence;
    double quiet_cpus, cool_celsius; /* to wait for; 0 for no wait */
    struct strings events, plugins, derive, sets, captures, server_events;
    struct strings regions; /* if there are several, and then `region` is NULL */
    struct strings meters, energy_from;
    bool per_thread, no_energy, markers;
    const char *stacks; /* "true", or how many samples a second; NULL for none */
    const char *region, *setup, *teardown, *user; /* or NULL */
    ARRAY(struct configuration) configurations;
    struct plan_stages stages;
    size_t blocks;           /* of all stages; more than `runs` once a configuration was added */
    struct strings programs; /* the files that the commands start with, as they name them */
    struct texts *texts;     /* owns the single texts, here and in the configurations */
};

/* With the defaults, and a fresh seed. */
struct plan plan_new(void);
void plan_free(struct plan *plan);
void configuration_free(struct configuration *configuration);

/* Settings have the names of a campaign file's keys. */
void plan_setting_names(struct strings *names);
bool plan_has_setting(const char *name);
bool plan_setting_is_list(const char *name);
/* Sets one from its text, or adds to it if it is a list. */
int plan_set(struct plan *plan, const char *name, const char *text);

/* Sets each `idle_group`. `prepare` and knobs may change idle power, and a launcher the nodes. */
void plan_group_by_idle(struct plan *plan);
bool plan_has_one_idle_group(const struct plan *plan);

/* Whether it asks for metrics in place of those that `run` records by default. */
bool plan_chooses_metrics(const struct plan *plan);

/* Over all configurations, without warm-ups. */
size_t plan_total_runs(const struct plan *plan);
size_t plan_comparisons(const struct plan *plan);
/* NULL if there is none. */
struct configuration *plan_find(const struct plan *plan, const char *name);
/* Whether one of these formulas or captures has the name. */
bool plan_defines(const struct strings *definitions, const char *name);
/* Adds those of all configurations, each once. */
void plan_parameter_names(const struct plan *plan, struct strings *names);
/* NaN unless the value is a number. One such as 1.2GHz or 45W comes in hertz or watts. */
double plan_number_of(const char *value); /* which may be NULL */

/* What to write for a seed that the user did not give. */
enum drawn_seed { SEED_AS_NUMBER, SEED_AS_NULL, SEED_LEFT_OUT };

/* Writes the members of the open object. Names of folders depend on the exact text. */
void plan_encode(struct json_writer *json, const struct plan *plan, enum drawn_seed seed);
/* Reads what results need, which is not enough to run. `plan` must be zeroed. */
int plan_decode(struct json_object *json, struct plan *plan);

/*
 * growth.c: makes `plan`, which is encoded as `now`, go on from the stored plan `before`: it gets
 * that one's stages, and more if it has grown. Fails with the first difference of any other kind.
 */
int plan_grow_from(struct plan *plan, struct json_object *now, struct json_object *before);

/* plan_file.c: campaign files. docs/campaigns.md lists their keys. */

/* Fills a plan from plan_new. Sets *output, which the caller frees, if the file names a folder. */
int plan_file_read(const char *path, struct plan *plan, char **output);
int plan_file_parse(const char *bytes, size_t size, struct plan *plan, char **output);

/* order.c: each block of runs has every member of its stage once, shuffled by the seed. */

/* Adds stages until each configuration shares `runs` blocks with its baseline. */
int order_complete(struct plan *plan);

/* Set `plan`, and zero the rest. */
struct order {
    const struct plan *plan;
    size_t block; /* that `shuffled` is for, from 1 */
    size_t shuffled[PLAN_MOST_CONFIGURATIONS];
};

/* The configuration and the block of a run. All count from 0. */
size_t order_configuration(struct order *order, size_t run);
size_t order_block(const struct plan *plan, size_t run);
/* Whether the configuration is in this block or a later one. */
bool order_runs_again(const struct plan *plan, size_t block, size_t configuration);

/* Whether idle power and the machine's state are taken again before this run. */
bool order_pauses_before(const struct plan *plan, size_t run);
