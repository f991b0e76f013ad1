/* From what a user typed to what PAPI is asked for. */
#pragma once

#include <metrihost/helpers.h>

#include "library.h"

enum { MOST_EVENTS = 64, EVENT_NAME_SIZE = 256 };

/* Whom an event counts. */
enum reach {
    REACH_THREAD,  /* the thread that opened it, or the one it is attached to */
    REACH_PROCESS, /* the process that opened it, as PAPI's io, sde and cuda components do */
    REACH_MACHINE,
};

struct event {
    char name[EVENT_NAME_SIZE]; /* the metric's; it ends in ":u" if the kernel is left out */
    char papi_name[EVENT_NAME_SIZE + 16]; /* a native event's has both u= and k= */
    char description[EVENT_NAME_SIZE];
    char unit[PAPI_MIN_STR_LEN];
    int component;
    enum reach reach;
    int preset_domain;  /* PAPI_DOM_*; 0 for a native event */
    uint32_t perf_type; /* these three, for an event of the CPU, as in perf_event_attr */
    uint64_t perf_config;
    bool with_kernel;
    SCOREP_MetricValueType value_type;
    bool level;   /* not a running count */
    bool derived; /* from several counters, so it may dip */
    bool clock;   /* in nanoseconds */
};

enum event_result {
    EVENT_OPENS,
    EVENT_UNKNOWN, /* no name of PAPI's */
    EVENT_REFUSED, /* metrihost_explain has the cause */
};

/* PAPI's own query accepts events that cannot be counted, so this opens the event once. */
enum event_result event_resolve(struct event *event, const char *token);
struct perf_event_attr;
bool event_encode(const char *name, struct perf_event_attr *attr);
bool event_is_tracepoint(const char *native_name);
bool event_only_rises(const struct event *event);
/* Its texts point into `event`. */
struct metrihost_metric event_metric(const struct event *event);
