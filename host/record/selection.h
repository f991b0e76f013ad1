/* Turns the user's words for what to measure into requests. Repeats are dropped. */
#pragma once

#include "record/options.h"
#include "record/sets.h"

/* The argument of -e. With a '+' before it, it adds to the defaults. */
int selection_add_events(struct selection *selection, const char *list);
/* The argument of --plugin: NAME|PATH[=TOKEN]. */
int selection_add_plugin(struct selection *selection, const char *argument);
/* The argument of --set, which may have such a '+' too. */
int selection_add_set(struct selection *selection, const char *name);
/* The events of a set, without its formulas. */
int selection_add_set_events(struct selection *selection, const struct set *set);

/* Adds what the SCOREP_METRIC_* variables ask for. */
int selection_add_environment(struct selection *selection);

/* Whether the run has the default metrics: nothing was named, or something with a '+'. */
bool selection_has_defaults(const struct selection *selection);

/* Gives each plugin that has no token those of its variable, or else "*". */
void selection_complete(struct selection *selection);

/* The name of the variable with a plugin's tokens: SCOREP_METRIC_NAME. The caller frees it. */
char *plugin_variable(const char *name);

void selection_free(struct selection *selection);
void event_request_free(struct event_request *request);
void plugin_request_free(struct plugin_request *request);
