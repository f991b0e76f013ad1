/* The parts of the papi plugin. */
#pragma once

#include <papi.h>

#include "../counting/counting.h"

/* libpapi itself. Failures leave their cause with metrihost_fail. */

/* PAPI's perf_event component. */
enum { CPU_COMPONENT = 0 };

/* Makes PAPI ready for the calling thread, also after a fork. For one thread at a time. */
int library_enter(void);

/* Keeps PAPI usable on a CPU that is newer than it, or than its libpfm4. */

/* Valid once PAPI is initialised. */
bool stand_in_used(void);
/* The kernel's generic event that means the same as a preset, or NULL. */
const char *stand_in_for_preset(const char *preset);

/* From what a user typed to what PAPI is asked for. */
enum { MOST_EVENTS = 64, EVENT_NAME_SIZE = 256 };

/* Whom an event counts. */
enum event_reach {
    REACH_THREAD,  /* the thread that opened it, or the one it is attached to */
    REACH_PROCESS, /* the process that opened it, as PAPI's io, sde and cuda components do */
    REACH_MACHINE,
};

struct papi_event {
    char name[EVENT_NAME_SIZE]; /* the metric's; it ends in ":u" if the kernel is left out */
    char papi_name[EVENT_NAME_SIZE + 16]; /* a native event's has both u= and k= */
    char description[EVENT_NAME_SIZE];
    char unit[PAPI_MIN_STR_LEN];
    int component;
    enum event_reach reach;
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
enum event_result event_resolve(struct papi_event *event, const char *token);
struct perf_event_attr;
bool event_encode(const char *name, struct perf_event_attr *attr);
bool event_is_tracepoint(const char *native_name);
bool event_only_rises(const struct papi_event *event);
/* Its texts point into `event`. */
struct metrihost_metric event_metric(const struct papi_event *event);

/*
 * The perf_event descriptors that PAPI opens and does not show. It takes the lowest numbers, which
 * shell scripts overwrite, lets them leak through exec, and ignores failed reads of them.
 */
enum { LOW_DESCRIPTORS = 20, MOST_DESCRIPTORS = 128 };

struct descriptors {
    uint32_t placeholders; /* bit N: we hold descriptor N */
    int first_free;
    int count;
    struct {
        int fd;
        uint64_t id;
    } items[MOST_DESCRIPTORS];
};

/* Put these around the PAPI calls that open events. What is found becomes close-on-exec. */
void descriptors_watch(struct descriptors *descriptors);
void descriptors_collect(struct descriptors *descriptors);

/* False if the program has closed or replaced one. Safe in a signal handler. */
bool descriptors_intact(const struct descriptors *descriptors);
/* Closes those that are intact, behind PAPI's back. */
void descriptors_close(struct descriptors *descriptors);

/* The least share of its time in which an event was on the PMU: 0 if one lost its place. */
double descriptors_coverage(const struct descriptors *descriptors, bool multiplexed);

/* One running event set of PAPI's. Functions return PAPI_OK or PAPI's error code. */
struct attachment {
    enum {
        ATTACH_CALLER,
        ATTACH_TASK, /* thread `id`, and all that it starts from now on */
        ATTACH_CPU,
    } kind;
    int id;
    bool multiplexed;
};

struct event_set {
    int set;
    int count;
    uint8_t event_index[MOST_EVENTS];
    bool multiplexed;
    long long first_count; /* at the reading before */
    bool lost_its_place;   /* on the PMU, so its counts have stopped */
    struct descriptors descriptors;
};

/* Opens and starts those of `events` that belong to `component`. A failure leaves nothing open. */
int event_set_open(struct event_set *event_set, const struct papi_event *events, int event_count,
                   int component, struct attachment where);
void event_set_close(struct event_set *event_set);

/* Whether those of `events` that belong to `component` can count the caller together. */
int event_set_try(const struct papi_event *events, int event_count, int component);
/* Whether anything can be counted there. */
int event_set_try_attachment(struct attachment where);

/* Adds the counts to `values`, which are laid out as `events` was. */
int event_set_add(struct event_set *event_set, long long *values);
/* Whether no event before `index` has its component. */
bool event_set_is_first_of_component(const struct papi_event *events, int index);

/*
 * PAPI will attach to nothing unless it can open a hardware counter. Without a PMU only the
 * kernel's own events exist, so they are opened here, as PAPI would have encoded them.
 */

/* As event_set_open, for the CPU component. There is no set: each event has one descriptor. */
int direct_open(struct event_set *event_set, const struct papi_event *events, int event_count,
                struct attachment where);
/* Sets one count for each event, in the order of opening. */
int direct_read(const struct event_set *event_set, long long *counts);
/* A counter of CPU time from the task's exec on: its descriptor, or PAPI's error code. */
int direct_open_clock(struct attachment where);
/* PAPI_OK if the kernel lets this user count there. */
int direct_try_attachment(struct attachment where);

/* Counting the calling thread, as the plain Score-P contract has it: under Score-P or the agent. */

/* Starts all of `events` for this thread, unless they run. Returns an id for `index`, or -1. */
int32_t inside_add(const struct papi_event *events, int event_count, int index);
/* Only the thread that got the id has a value. Safe in a signal handler. */
bool inside_read(int32_t id, uint64_t *value);
/* Stops this thread's counters; other threads stop theirs as they exit. */
void inside_stop(void);

/* Counting a command, a running process or every CPU from the recorder. */

/* PAPI_OK if the target can be counted from here. */
int outside_reaches(const struct metrihost_target *target);

/* `events` are in the order of their ids, and must last until outside_stop. */
int outside_start(const struct metrihost_host *host, const struct metrihost_target *target,
                  const struct papi_event *events, int event_count);
enum metrihost_read_result outside_read(enum metrihost_reading reading, uint64_t *values,
                                        uint8_t *flags);
void outside_command_ended(const struct rusage *usage);
void outside_stop(void);

/* The events that really open here. */
void list_events(const struct metrihost_lister *lister);
