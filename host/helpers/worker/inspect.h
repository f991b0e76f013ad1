/* Tests what a plugin gives against the contract, and writes each finding to the trial's page. */
#pragma once

#include "helpers/worker/trial.h"

typedef SCOREP_Metric_Plugin_MetricProperties metric_properties;

/* The values of one counter so far. Set the first group, and leave the rest zeroed. */
struct inspected_series {
    const metric_properties *properties;
    struct trial_metric *summary;

    bool has_baseline;
    uint64_t last_value;
    bool has_time;
    uint64_t last_time;
    SCOREP_MetricTimeValuePair first_of_list; /* the latest list */
    uint64_t broken_rules;                    /* a bit each: one finding a series is enough */
};

/* The times that a sample can bear, on the clock that the plugin was given. */
struct time_window {
    uint64_t earliest, latest;
    uint64_t ticks_per_second;
};

void inspect_start(struct trial_page *page);
void inspect_note(enum rule rule, const char *format, ...) __attribute__((format(printf, 2, 3)));

void inspect_table(const struct plugin *plugin);
/* `token` is the buffer that the plugin was given. Returns false if no host could go on. */
bool inspect_properties(const metric_properties *given, const char *token, size_t token_size);
/* Score-P reads each unit and description until the end of the run. */
void inspect_kept_texts(const metric_properties *given);
void inspect_value(struct inspected_series *series, uint64_t value, uint8_t flags);
void inspect_list(struct inspected_series *series, const SCOREP_MetricTimeValuePair *pairs,
                  uint64_t count, const struct time_window *window);

/* The number of threads beside the caller. Those that are just ending get a moment. */
int inspect_count_threads(void);
/* The number of descriptors that a program started from here would inherit. */
int inspect_count_inheritable(void);
