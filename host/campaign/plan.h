/* What a campaign will do, fixed before its first run. A plan owns all that it points to. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "campaign/fields.h"

enum { PLAN_MOST_CONFIGURATIONS = 1000, PLAN_MOST_RUNS = 1000000 };

/* One command with one value for each of its parameters. */
struct configuration {
    char *name;
    char *command;                     /* for reading, and for pasting into a shell */
    struct strings parameters, values; /* side by side */
    size_t baseline;                   /* what it is compared with; its own index if nothing */
    size_t idle_group; /* the first configuration that leaves the machine in the same state */

    struct strings words;               /* what is measured */
    struct strings environment;         /* NAME=VALUE */
    char *prepare, *cleanup, *launcher; /* scripts for sh, or NULL */
};

struct plan {
    uint64_t runs, warmup, seed;
    bool seed_given, interval_given, plugin_timeout_given;
    uint64_t cooldown_ns, timeout_ns, idle_ns, interval_ns, plugin_timeout_ns;
    double confidence;
    struct strings events, plugins, derive, sets;
    bool per_thread, no_energy;
    char *region, *setup, *user; /* or NULL */
    ARRAY(struct configuration) configurations;
    struct strings programs; /* the files that the commands start with, as they name them */
};

/* With the defaults, and a fresh seed. */
struct plan plan_new(void);
void plan_free(struct plan *plan);

/* Settings have the names of a campaign file's keys. */
void plan_setting_names(struct strings *names);
bool plan_has_setting(const char *name);
bool plan_setting_is_list(const char *name);
/* Sets one from its text, or adds to it if it is a list. */
int plan_set(struct plan *plan, const char *name, const char *text);

/* Sets each `idle_group`. `prepare` may change what the idle machine draws, and a launcher which.
 */
void plan_group_by_idle(struct plan *plan);
bool plan_has_one_idle_group(const struct plan *plan);

/* Whether it asks for metrics in place of those that `run` records by default. */
bool plan_chooses_metrics(const struct plan *plan);

/* Over all configurations, without warm-ups. */
size_t plan_total_runs(const struct plan *plan);
size_t plan_comparisons(const struct plan *plan);
/* NULL if the configuration has no such parameter. */
const char *configuration_value(const struct configuration *configuration, const char *parameter);
/* Adds them to `json` as an object, "parameters". */
void configuration_set_parameters(json_object *json, const struct configuration *configuration);

json_object *plan_to_json(const struct plan *plan);
/* Reads what results need, which is not enough to run. `plan` must be zeroed. */
int plan_from_json(json_object *json, struct plan *plan);
/* Says where two plans first differ, or gives NULL. The caller frees it. */
char *plan_difference(json_object *before, json_object *now);
