/*
 * The Score-P metric plugin interface, source- and binary-compatible with Score-P's header of
 * this name. metrihost-plugin(7) gives the call order and says who frees what.
 */
#ifndef SCOREP_METRIC_PLUGINS_H
#define SCOREP_METRIC_PLUGINS_H

#include <stdbool.h>

#include <scorep/SCOREP_MetricTypes.h>

#define SCOREP_METRIC_PLUGIN_VERSION 1

/* Existing plugins use this name. */
#ifdef __cplusplus
#define EXTERN extern "C"
#else
#define EXTERN extern
#endif

/* Opens the definition of the function by which a host finds plugin `name`, in libNAME.so. */
#define SCOREP_METRIC_PLUGIN_ENTRY(name)                                                           \
    EXTERN __attribute__((visibility("default")))                                                  \
    SCOREP_Metric_Plugin_Info SCOREP_MetricPlugin_##name##_get_info(void)

typedef struct SCOREP_Metric_Plugin_MetricProperties {
    char *name;        /* from malloc; the host frees it. NULL ends an array. */
    char *description; /* may be NULL; never freed */
    SCOREP_MetricMode mode;
    SCOREP_MetricValueType value_type;
    SCOREP_MetricBase base;
    int64_t exponent;
    char *unit; /* NULL means "#"; never freed */
} SCOREP_Metric_Plugin_MetricProperties;

/* Zero it, then set what the plugin has. */
typedef struct SCOREP_Metric_Plugin_Info {
    uint32_t plugin_version;
    SCOREP_MetricPer run_per;
    SCOREP_MetricSynchronicity sync;
    /* SYNC and ASYNC_EVENT: more clock ticks than this lie between two reads. */
    uint64_t delta_t;

    /* Required. 0 is success; finalize follows either way. */
    int32_t (*initialize)(void);
    void (*finalize)(void);
    /* Required. The metrics that a token stands for, as an array from malloc. */
    SCOREP_Metric_Plugin_MetricProperties *(*get_event_info)(char *token);
    /* Required. Starts a metric; returns its id, or a negative number on failure. */
    int32_t (*add_counter)(char *metric_name);

    uint64_t (*get_current_value)(int32_t id);
    /* False means that there is no value now. */
    bool (*get_optional_value)(int32_t id, uint64_t *value);
    /* Required of both asynchronous kinds. */
    void (*set_clock_function)(uint64_t (*clock_time)(void));
    /* Returns the number of pairs not yet delivered; the host frees the list. */
    uint64_t (*get_all_values)(int32_t id, SCOREP_MetricTimeValuePair **time_value_list);
    void (*synchronize)(bool is_responsible, SCOREP_MetricSynchronizationMode sync_mode);

    uint64_t reserved[92];
} SCOREP_Metric_Plugin_Info;

#endif
