/* Enumerations of the Score-P metric plugin interface. Their numbers are ABI. */
#ifndef SCOREP_METRIC_TYPES_H
#define SCOREP_METRIC_TYPES_H

#include <stdint.h>

/* What one instance of a counter measures. */
typedef enum SCOREP_MetricPer {
    SCOREP_METRIC_PER_THREAD = 0,
    SCOREP_METRIC_PER_PROCESS = 1,
    SCOREP_METRIC_PER_HOST = 2,
    SCOREP_METRIC_ONCE = 3,
    SCOREP_METRIC_PER_MAX = 4
} SCOREP_MetricPer;

/* Which getter the host calls, and when. */
typedef enum SCOREP_MetricSynchronicity {
    SCOREP_METRIC_STRICTLY_SYNC = 0, /* get_current_value; per thread only */
    SCOREP_METRIC_SYNC = 1,          /* get_optional_value */
    SCOREP_METRIC_ASYNC_EVENT = 2,   /* get_all_values, repeatedly */
    SCOREP_METRIC_ASYNC = 3,         /* get_all_values, once, after END */
    SCOREP_METRIC_SYNC_TYPE_MAX = 4
} SCOREP_MetricSynchronicity;

typedef enum SCOREP_MetricSynchronizationMode {
    SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN = 0,
    SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN_MPP = 1, /* Score-P sends it in MPI_Init */
    SCOREP_METRIC_SYNCHRONIZATION_MODE_END = 2,
    SCOREP_METRIC_SYNCHRONIZATION_MODE_MAX = 3
} SCOREP_MetricSynchronizationMode;

/* How to read the 64 raw bits of a value. */
typedef enum SCOREP_MetricValueType {
    SCOREP_METRIC_VALUE_INT64 = 0,
    SCOREP_METRIC_VALUE_UINT64 = 1,
    SCOREP_METRIC_VALUE_DOUBLE = 2,
    SCOREP_INVALID_METRIC_VALUE_TYPE = 3
} SCOREP_MetricValueType;

/* The quantity meant is value * base^exponent. */
typedef enum SCOREP_MetricBase {
    SCOREP_METRIC_BASE_BINARY = 0,
    SCOREP_METRIC_BASE_DECIMAL = 1,
    SCOREP_INVALID_METRIC_BASE = 2
} SCOREP_MetricBase;

/*
 * ACCUMULATED is a running count, ABSOLUTE a level, RELATIVE a change. The suffix says which
 * time a value speaks for: all since the START, its own POINT, the span since the LAST sample,
 * or the span until the NEXT.
 */
typedef enum SCOREP_MetricMode {
    SCOREP_METRIC_MODE_ACCUMULATED_START = 0,
    SCOREP_METRIC_MODE_ACCUMULATED_POINT = 1,
    SCOREP_METRIC_MODE_ACCUMULATED_LAST = 2,
    SCOREP_METRIC_MODE_ACCUMULATED_NEXT = 3,
    SCOREP_METRIC_MODE_ABSOLUTE_POINT = 4,
    SCOREP_METRIC_MODE_ABSOLUTE_LAST = 5,
    SCOREP_METRIC_MODE_ABSOLUTE_NEXT = 6,
    SCOREP_METRIC_MODE_RELATIVE_POINT = 7,
    SCOREP_METRIC_MODE_RELATIVE_LAST = 8,
    SCOREP_METRIC_MODE_RELATIVE_NEXT = 9,
    SCOREP_INVALID_METRIC_MODE = 10
} SCOREP_MetricMode;

/* The rest never crosses the plugin boundary, but plugin sources may name it. */

typedef enum SCOREP_MetricSourceType {
    SCOREP_METRIC_SOURCE_TYPE_PAPI = 0,
    SCOREP_METRIC_SOURCE_TYPE_RUSAGE = 1,
    SCOREP_METRIC_SOURCE_TYPE_USER = 2,
    SCOREP_METRIC_SOURCE_TYPE_OTHER = 3,
    SCOREP_METRIC_SOURCE_TYPE_TASK = 4,
    SCOREP_METRIC_SOURCE_TYPE_PLUGIN = 5,
    SCOREP_METRIC_SOURCE_TYPE_PERF = 6,
    SCOREP_INVALID_METRIC_SOURCE_TYPE = 7
} SCOREP_MetricSourceType;

typedef enum SCOREP_MetricProfilingType {
    SCOREP_METRIC_PROFILING_TYPE_EXCLUSIVE = 0,
    SCOREP_METRIC_PROFILING_TYPE_INCLUSIVE = 1,
    SCOREP_METRIC_PROFILING_TYPE_SIMPLE = 2,
    SCOREP_METRIC_PROFILING_TYPE_MAX = 3,
    SCOREP_METRIC_PROFILING_TYPE_MIN = 4,
    SCOREP_INVALID_METRIC_PROFILING_TYPE = 5
} SCOREP_MetricProfilingType;

typedef struct SCOREP_Metric_Properties {
    const char *name;
    const char *description;
    SCOREP_MetricSourceType source_type;
    SCOREP_MetricMode mode;
    SCOREP_MetricValueType value_type;
    SCOREP_MetricBase base;
    int64_t exponent;
    const char *unit;
    SCOREP_MetricProfilingType profiling_type;
} SCOREP_Metric_Properties;

typedef struct SCOREP_MetricTimeValuePair {
    uint64_t timestamp; /* from the clock that set_clock_function gave */
    uint64_t value;
} SCOREP_MetricTimeValuePair;

#endif
