/* One running event set of PAPI's. Functions return PAPI_OK or PAPI's error code. */
#pragma once

#include "descriptors.h"
#include "event.h"

struct scope {
    enum {
        SCOPE_CALLER,
        SCOPE_TASK, /* thread `id`, and all that it starts from now on */
        SCOPE_CPU,
    } kind;
    int id;
    bool multiplexed;
};

struct counters {
    int set;
    int count;
    uint8_t event_index[MOST_EVENTS];
    bool multiplexed;
    long long first_count; /* at the reading before */
    bool lost_its_place;   /* on the PMU, so its counts have stopped */
    struct descriptors descriptors;
};

/* Opens and starts those of `events` that belong to `component`. A failure leaves nothing open. */
int counters_open(struct counters *counters, const struct event *events, int event_count,
                  int component, struct scope scope);
void counters_close(struct counters *counters);

/* Whether those of `events` that belong to `component` can count the caller together. */
int counters_try(const struct event *events, int event_count, int component);
/* Whether anything can be counted in the scope. */
int counters_try_scope(struct scope scope);

/* Adds the counts to `values`, which are laid out as `events` was. */
int counters_add(struct counters *counters, long long *values);
/* Whether no event before `index` has its component. */
bool counters_is_first_of_component(const struct event *events, int index);
