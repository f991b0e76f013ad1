/* Loads a plugin's library and checks its table against the contract. Safe inside the target. */
#pragma once

#include <metrihost/extension.h>

enum { PLUGIN_NAME_SIZE = 128, PLUGIN_LONGEST_NAME = 41, PLUGIN_REQUIRED_CALLBACKS = 8 };

struct plugin {
    char name[PLUGIN_NAME_SIZE];
    const char *path; /* as the loader found it */
    SCOREP_Metric_Plugin_Info info;
    void (*free)(void *); /* that of the libc whose malloc the plugin calls */
    bool has_extension;
    const uint64_t *max_period_ns; /* in its own table: it may shrink as counters are added */
    struct metrihost_extension extension; /* zeros for what the plugin lacks */
};

/*
 * Two steps, since each runs code of the plugin. `library` goes to dlopen, and is never
 * closed: some plugins leave threads behind.
 */
int plugin_open(struct plugin *plugin, const char *name, const char *library, void **handle);
int plugin_read_tables(struct plugin *plugin, void *handle);

/* Fails, naming the first breach, if no host could drive the plugin. */
int plugin_validate(const struct plugin *plugin);

/* All three of the above. */
int plugin_load(struct plugin *plugin, const char *name, const char *library);

/* Those that a plugin of its kind must have and lacks. Returns their number. */
size_t plugin_missing_callbacks(const struct plugin *plugin,
                                const char *names[PLUGIN_REQUIRED_CALLBACKS]);

/* Fails if Score-P would abort over this name for a plugin. We run such a plugin all the same. */
int plugin_check_name(const char *name);
/* Whether SCOREP_METRIC_<NAME> means something else to Score-P. */
bool plugin_name_is_taken(const char *name);

enum { PROPERTY_FIELD_COUNT = 4 };

struct bad_field {
    const char *name;
    int64_t value;
};

/* Gives the fields of a metric that are out of range, and returns how many there are. */
size_t plugin_find_bad_fields(const SCOREP_Metric_Plugin_MetricProperties *metric,
                              struct bad_field bad[PROPERTY_FIELD_COUNT]);

bool plugin_is_async(const struct plugin *plugin);
/* Whether it measures its caller, and so must run inside the target. */
bool plugin_measures_caller(const struct plugin *plugin);
/* The time between its ticks. */
uint64_t plugin_period(const struct plugin *plugin, uint64_t interval_ns);

/* Whether a metric's unit is one of energy or power. */
bool plugin_unit_is_energy(const char *unit);

/*
 * foreign_text.c: some plugins leave a metric's unit and description uninitialised. This tells
 * whether one points to readable memory, and that holds text.
 */
bool foreign_text_is_sound(const char *text);

/* A copy of `text`, or of `otherwise` if it is NULL or not sound. NULL when out of memory. */
char *foreign_text_copy(const char *text, const char *otherwise);
