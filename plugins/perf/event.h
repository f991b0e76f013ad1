/* What a name stands for. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

struct pmu;

/* How to ask one PMU for an event. */
struct encoding {
    struct perf_event_attr attr;
    const struct pmu *pmu; /* NULL where the kernel chooses, and any CPU will do */
};

/* What is left of an event where the kernel's part may not be counted. */
enum user_part {
    USER_PART_LABELLED, /* a count of its own, named NAME:u */
    USER_PART_WHOLE,    /* everything: a clock knows no privilege levels */
    USER_PART_MISLEADS, /* a count, but the true one can be had from another source */
    USER_PART_NONE,     /* it happens only in the kernel */
};

struct event {
    char *name;
    const char *description, *unit; /* lasting */
    int exponent;
    double scale;  /* 0 for a plain count */
    bool is_level; /* a reading is the present level, not a running count */
    enum user_part user_part;
    bool levels_chosen; /* by a modifier: u, k or h */
    bool known_to_open; /* wherever perf_event_open is allowed at all */
    unsigned group;     /* the same for the events of one {group}; else 0 */
    /* Several on a hybrid CPU, and for the boxes of an uncore PMU. Their counts are added. */
    struct encoding *encodings;
    size_t encoding_count;
};

struct events {
    struct event *items;
    size_t count;
};

/* The result of looking for a name. LOOKUP_FAILED comes with an explanation. */
enum lookup { LOOKUP_FAILED = -1, LOOKUP_FOUND = 0, LOOKUP_UNKNOWN = 1 };

/* Each returns NULL and explains when out of memory. The result moves with the next call. */
struct event *events_add(struct events *events, const char *name);
struct encoding *event_add_encoding(struct event *event, const struct pmu *pmu);

/* Frees the events from `count` on. */
void events_truncate(struct events *events, size_t count);

int event_extend_name(struct event *event, const char *suffix);
/* Counted on the CPUs that its PMU names, whatever the target. */
bool event_is_machine_wide(const struct event *event);
/* True if a hybrid CPU has a kind of core that does not count it. */
bool event_misses_cores(const struct event *event);
bool event_is_software(const struct event *event);
bool encoding_is_software(const struct encoding *encoding);
