/* A plugin's channels: which there are, which a token means, and which the host has added. */
#ifndef METER_CATALOG_H
#define METER_CATALOG_H

#include "channel.h"

#define ENERGY_TOKEN "energy"

/* What is particular to one plugin. */
struct provider {
    const char *name;
    /* Adds at least the channels that a token may mean, each only once. */
    void (*discover)(const char *token);
    /* The token means no channel. Calls metrihost_fail if it is nonetheless the plugin's own. */
    void (*explain_absence)(const char *token);
    /* Tokens, ended by NULL, that `list` shows with the reason if they mean no channel. */
    const char *const *usual_tokens;
    bool has_slow_devices; /* so they are probed side by side, each on its own thread */
};

/* For the provider. The catalog takes the channel over; NULL means that memory ran out. */
void catalog_add(struct channel *channel);
struct channel *catalog_channels(void);
struct channel *catalog_find(const char *name);
/* For explain_absence, in place of metrihost_fail: the hardware is absent, and nothing can help. */
void catalog_fail_unavailable(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The target of the run; under another host, the caller. */
const struct metrihost_target *catalog_target(void);
/* Stores "PLUGIN.key" with the run. */
void catalog_fact(const char *key, const char *value);

#define catalog_for_each(channel)                                                                  \
    for (struct channel *channel = catalog_channels(); channel; channel = channel->next)

/* The contract's and the extension's callbacks, or their common part. */
void catalog_connect(const struct metrihost_host *host, const struct metrihost_target *target);
void catalog_initialize(const struct provider *provider);
void catalog_finalize(void);
SCOREP_Metric_Plugin_MetricProperties *catalog_get_event_info(char *token);
int32_t catalog_add_counter(char *name);
uint32_t catalog_describe(int32_t id);
void catalog_list(const struct metrihost_lister *lister);
bool catalog_lacks_hardware(void);
const char *catalog_identify(const char *metric, uint32_t *traits);

/* Takes out the channels that are `in_call`, for their threads to free. Returns how many. */
size_t catalog_disown_busy_channels(void);

/* False under another host, where `energy` is one metric and marks go to stderr. */
bool catalog_is_connected(void);
/* Ids run from 0 to one less than this. */
int32_t catalog_counter_count(void);
/* NULL for the metric `energy`. */
struct channel *catalog_counter(int32_t id);
/* True for the counter's own channel, or for each part of `energy`. */
bool catalog_counter_needs(int32_t id, const struct channel *channel);
/* False if the last sweep did not read it. */
bool catalog_value(int32_t id, uint64_t *value);
bool catalog_is_invalid(int32_t id);
/* The shortest channel_period_ns of the active channels. */
uint64_t catalog_period_ns(void);

/* Tells the host; call it on the host's thread. A NULL channel stands for `energy`. */
void catalog_mark(const struct channel *channel, enum metrihost_mark mark, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Likewise, something that spoils no figure. */
void catalog_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Likewise: what is known before the run, and what the total holds and leaves out. */
void catalog_report_caveats(void);
/* Likewise: the channels that have become invalid. */
void catalog_report_faults(void);

#endif
