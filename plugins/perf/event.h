/* From the names that users type to what perf_event_open is asked for. */
#pragma once

#include <linux/perf_event.h>

#include "../support/support.h"

/* The PMUs that sysfs lists. Each is read when first asked for, and kept until pmu_forget_all. */
enum pmu_kind {
    PMU_ANY_CPU, /* follows a task wherever it runs */
    PMU_HYBRID,  /* follows a task, but only on one of several kinds of core */
    PMU_UNCORE,  /* counts for the machine, and is opened on each CPU of its cpumask */
};

struct pmu {
    char *folder;
    const char *name;
    uint32_t type;
    enum pmu_kind kind;
    struct cpus cpus; /* unless PMU_ANY_CPU */
};

struct pmus {
    const struct pmu **items;
    size_t count;
};

const struct pmu *pmu_named(const char *name);
const struct pmu *pmu_of_type(uint32_t type);
const struct pmus *pmu_all(void);
/* Those of the CPU's cores: none in most virtual machines, several on a hybrid CPU. */
const struct pmus *pmu_cores(void);
void pmu_forget_all(void);

#define NO_CORE_PMU                                                                                \
    "this machine shows no hardware counters: if it is a virtual one, enable its virtual PMU"

/* NULL counts as PMU_ANY_CPU. */
bool pmu_is(const struct pmu *pmu, enum pmu_kind kind);
/* True if `name` is the PMU's own, or that of a family of boxes: imc for uncore_imc_0. */
bool pmu_answers_to(const struct pmu *pmu, const char *name);

/* What a name stands for. */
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
    bool needs_room;    /* by the modifier F: it counts only while none multiplex */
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
/* task-clock or cpu-clock. */
bool event_is_cpu_time(const struct event *event);
bool encoding_is_software(const struct encoding *encoding);

/* From what the user typed to events. Reads sysfs, but opens no counter. */

/* Appends the events of a name, a wildcard or a {group}: all of them, or none. */
enum lookup names_parse(struct events *events, const char *token);

/* The events that the kernel defines for every CPU, under perf's names, and raw codes. */

/* Fills in `event` for a name such as cycles, LLC-load-misses or r01c2. */
enum lookup generic_lookup(struct event *event, const char *name);
/* Adds a hardware event's encoding for each kind of core, or for the one that `config` names. */
enum lookup generic_add_for_cores(struct event *event, uint32_t type, uint64_t config);
/* The same for cpu_atom/cycles/: sets the type and config of an encoding for a core PMU. */
bool generic_encode(struct encoding *encoding, const char *name);
/* Gives a software event under another name, such as software/config=1/, its unit and traits. */
void generic_classify(struct event *event);
/* Calls `visit` with the main name of each: first the usual ones, then those of the caches. */
void generic_each(void (*visit)(const char *name, bool is_cache, void *context), void *context);

/* The vendors' names for events, through libpfm4, which is loaded on first use. */

/* Whether a name is worth the millisecond that loading the library takes. */
bool native_is_likely(const char *name);
enum lookup native_lookup(struct event *event, const char *name);
/* Calls `visit` for each event and unit mask of this machine's PMUs. */
void native_each(void (*visit)(const char *name, void *context), void *context);

/* Events in a PMU's own terms, as its format and events folders in sysfs define them. */

/* Adds the encodings of PMU/TERMS/ to `event`. A `name` term renames it. */
enum lookup terms_lookup(struct event *event, const char *pmu_name, const char *terms);
/* The same for the bare name of an event that the CPU's cores list, such as topdown-retiring. */
enum lookup terms_lookup_alias(struct event *event, const char *name);
/* Sets the config of an encoding from an event that its PMU lists. False if there is none such. */
bool terms_encode_alias(struct encoding *encoding, const char *alias);
/* Whether a file of an events folder is an event, and not its scale or unit. */
bool terms_is_alias(const char *file);

/* The kernel's tracepoints, by the ids that tracefs gives them. */

/*
 * Calls `visit` for each that matches SYSTEM:NAME, which may hold wildcards, until it returns
 * other than 0. LOOKUP_UNKNOWN means that none matches.
 */
enum lookup tracepoint_each(const char *pattern, int (*visit)(const char *name, void *context),
                            void *context);
/* Fills in `event` for a name that tracepoint_each gave. */
enum lookup tracepoint_lookup(struct event *event, const char *name);
