/*
 * What the Score-P contract lacks, as one optional table behind a second exported symbol. Other
 * hosts never look for it, so a plugin must also work without it.
 *
 * Every struct begins with its size and only ever grows at the end. Any callback may be NULL.
 * The host never runs two callbacks of one plugin at once, but may change threads between them.
 *
 * Call order, with the extension's callbacks marked *:
 *
 *   set_clock_function, *connect, initialize
 *   for each token:   get_event_info, *explain if it gave nothing, *needs_agent
 *   for each metric:  add_counter, *describe
 *   *start, synchronize(BEGIN), *read(FIRST), *read(TICK)...,
 *   *command_ended, *read(LAST), synchronize(END), get_all_values, finalize
 *
 * `metrihost list` calls only set_clock_function, *connect, initialize, *list and finalize.
 */
#ifndef METRIHOST_EXTENSION_H
#define METRIHOST_EXTENSION_H

#include <stddef.h>
#include <sys/resource.h>
#include <sys/types.h>

#include <scorep/SCOREP_MetricPlugins.h>

/* Opens the definition of the function that returns the table of plugin `name`. */
#define METRIHOST_EXTENSION_ENTRY(name)                                                            \
    EXTERN __attribute__((visibility("default")))                                                  \
    const struct metrihost_extension *metrihost_plugin_##name##_extension(void)

enum metrihost_target_kind {
    METRIHOST_TARGET_SELF,    /* the caller, as in the plain contract; `list` and `check` */
    METRIHOST_TARGET_COMMAND, /* `pid` and its descendants; it waits before exec until after
                                 the FIRST reading */
    METRIHOST_TARGET_PROCESS, /* `pids`, which are running: their threads and descendants */
    METRIHOST_TARGET_SYSTEM,  /* every CPU */
    METRIHOST_TARGET_CGROUP,  /* all that runs in a cgroup, or below it; there are no `pids` */
};

/* The sum over the command's orphans that the host has waited for, with their own children. */
struct metrihost_reaped {
    size_t size;
    struct rusage usage;                 /* ru_maxrss is the largest, not the sum */
    uint64_t rchar, wchar, syscr, syscw; /* as in /proc/PID/io */
};

enum { METRIHOST_MOST_PIDS = 1024 };

struct metrihost_target {
    size_t size;
    enum metrihost_target_kind kind;
    pid_t pid;
    uint64_t interval_ns; /* what the user asked for */
    bool per_thread;      /* report each thread too, through the host's thread_* calls */
    /*
     * For COMMAND and PROCESS; the first is `pid`. None is there twice, but one may descend from
     * another. The run goes on until all have ended.
     */
    uint32_t pid_count;
    pid_t pids[METRIHOST_MOST_PIDS];
    /*
     * For COMMAND, in the recorder; else NULL. The host adopts descendants whose parents end. This
     * sets `reaped`, and calls `visit`, unless NULL, for each that it has not yet waited for. Any
     * thread may call it.
     */
    void (*orphans)(struct metrihost_reaped *reaped, void (*visit)(pid_t pid, void *context),
                    void *context);
    /*
     * For CGROUP, in the recorder; else NULL. Its folder in the v1 hierarchy of a controller, such
     * as "cpuacct", or for "" in the v2 hierarchy. NULL if it has none there.
     */
    const char *(*cgroup_folder)(const char *controller);
};

/* Flags of one value. */
enum {
    METRIHOST_VALUE_MISSING = 1, /* not read this time; nothing is stored */
    METRIHOST_VALUE_RESTART = 2, /* a new baseline: the step from the value before is no count */
    METRIHOST_VALUE_SCALED = 4,  /* extrapolated; marks the metric as an estimate */
    /*
     * With MISSING, for thread_values: the value is a whole number that the thread had counted when
     * its timeline began. It is added to all its values but the first and the last.
     */
    METRIHOST_VALUE_HEAD_START = 8,
    /*
     * On a tick: the value lags the true count by some milliseconds, which the last reading makes
     * up. The trace leaves it out if the end is under METRIHOST_LAG_SPAN_NS away: it would spike.
     */
    METRIHOST_VALUE_LAGS = 16,
    METRIHOST_VALUE_DECLINED = 0x80, /* with MISSING: left out by choice, so not a missed reading */
};

enum { METRIHOST_LAG_SPAN_NS = 100000000 };

/* What a reader must know about a metric's total. */
enum metrihost_mark {
    METRIHOST_MARK_ESTIMATE, /* computed, not counted */
    METRIHOST_MARK_PARTIAL,  /* true, but of only a part of the run */
    METRIHOST_MARK_INVALID,  /* cannot be trusted: no total is shown */
};

enum metrihost_severity {
    METRIHOST_NOTE,
    METRIHOST_WARNING,
    METRIHOST_LOSS, /* requested data is gone: a run that succeeded exits with 125 */
};

/* The host's services. Texts are copied; `id` is what add_counter returned. */
struct metrihost_host {
    size_t size;

    /* Call these from within a callback, on its thread. Each reaches the journal as it is made. */
    void (*mark)(const struct metrihost_host *host, int32_t id, enum metrihost_mark mark,
                 const char *reason);
    /* The share of the run, 0 to 1, in which the metric was really counted. */
    void (*coverage)(const struct metrihost_host *host, int32_t id, double share);
    void (*problem)(const struct metrihost_host *host, enum metrihost_severity severity,
                    const char *text);
    /* Stores a fact of the run, such as the route to the hardware. Begin `key` with "NAME.". */
    void (*fact)(const struct metrihost_host *host, const char *key, const char *value);

    /*
     * For target->per_thread, between `start` and the return of END. One thread at a time may
     * call these, a thread of the plugin's own included; they may wait for the journal.
     * `values` and `flags` (which may be NULL) are laid out as in `read`; metrics with
     * METRIHOST_TRAIT_HOST or METRIHOST_TRAIT_NO_THREADS are passed over. A total is the last
     * value minus the first, so begin with zeros.
     */
    uint32_t (*thread_begin)(const struct metrihost_host *host, pid_t pid, pid_t tid,
                             uint64_t time);
    void (*thread_name)(const struct metrihost_host *host, uint32_t thread, const char *name);
    void (*thread_values)(const struct metrihost_host *host, uint32_t thread, uint64_t time,
                          const uint64_t *values, const uint8_t *flags);
    /* The last values: at the thread's exit, or at the end of the run. */
    void (*thread_end)(const struct metrihost_host *host, uint32_t thread, uint64_t time,
                       const uint64_t *values, const uint8_t *flags);
};

/* Traits of a metric. */
enum {
    METRIHOST_TRAIT_HOST = 1,       /* measures the machine, whatever the target is */
    METRIHOST_TRAIT_ENERGY = 2,     /* an energy domain: accumulated, in joules */
    METRIHOST_TRAIT_IN_TOTAL = 4,   /* that domain overlaps no other that has this trait */
    METRIHOST_TRAIT_NO_THREADS = 8, /* has no value for a single thread */
    /* If this domain ends invalid with nothing counted, the total goes without it, as partial. */
    METRIHOST_TRAIT_MAY_BE_DEAD = 16,
    /* A high-water mark: its one figure is its maximum. It has no mean and no minimum. */
    METRIHOST_TRAIT_PEAK = 32,
};

enum metrihost_reading {
    METRIHOST_READING_FIRST,
    METRIHOST_READING_TICK, /* do not allocate, lock, format or wait */
    METRIHOST_READING_LAST, /* totals rest on it: try hard */
};

enum metrihost_read_result {
    METRIHOST_READ_DONE,
    METRIHOST_READ_SKIPPED, /* by choice, on a tick */
    METRIHOST_READ_FAILED,  /* counted as a missed sample of every metric */
};

/* One line of `metrihost list`. */
struct metrihost_listing {
    size_t size;
    const char *name; /* a token */
    const char *description;
    const char *unit;
    const char *why_not; /* NULL if it can be measured here; else the cause and the remedy */
};

enum metrihost_list_depth {
    METRIHOST_LIST_COMMON, /* what fits a screen or two, each name probed */
    METRIHOST_LIST_ALL,    /* native events and tracepoints too; probe those that are `wanted` */
};

struct metrihost_lister {
    size_t size;
    enum metrihost_list_depth depth;
    /* Ask before a costly probe; a name that is not wanted need not be added. */
    bool (*wanted)(const struct metrihost_lister *lister, const char *name);
    void (*add)(const struct metrihost_lister *lister, const struct metrihost_listing *listing);
};

/* Flags of a plugin. */
enum {
    /* It measures the target of `connect` from outside, whatever run_per says. */
    METRIHOST_PLUGIN_FOLLOWS_TARGET = 1,
    /* A read can take over some 50 us: it is kept away from the quick plugins' first ones. */
    METRIHOST_PLUGIN_SLOW = 2,
    /* ASYNC, but get_all_values may be called during the run, so a crash loses little. */
    METRIHOST_PLUGIN_DRAIN_EARLY = 4,
};

struct metrihost_extension {
    size_t size;
    uint32_t flags;
    /* Bounds on the time between ticks, whatever the user's interval; 0 for none. A plugin that
     * sets the second may lower it until `start` has returned. */
    uint64_t min_period_ns;
    uint64_t max_period_ns;
    /* Tokens, with commas between, that a run with no events tries. */
    const char *default_tokens;
    /*
     * A token for which every plugin that names it here is asked, not only the first. If this one
     * gives nothing but has an explanation, the total of the others is marked partial.
     */
    const char *shared_token;

    /* Both pointers stay valid until finalize has returned. */
    void (*connect)(const struct metrihost_host *host, const struct metrihost_target *target);
    /*
     * The cause and the remedy of the failure just before: of initialize, add_counter or start,
     * or of a get_event_info that gave no metric. There NULL means "not a name of mine", and
     * either way the host goes on to the next plugin. So let get_event_info probe.
     */
    const char *(*explain)(void);
    /* True if the token can be counted only inside the target, through the plain contract. */
    bool (*needs_agent)(const char *token);
    /* Returns the METRIHOST_TRAIT_* of a counter. */
    uint32_t (*describe)(int32_t id);
    /* All counters are added: get ready. Not 0 stops the run before the command starts. */
    int (*start)(void);
    /*
     * Takes the place of the synchronous getters. Sets one value for each counter, in the order
     * of adding, and may set METRIHOST_VALUE_* in `flags`, which come zeroed.
     */
    enum metrihost_read_result (*read)(enum metrihost_reading reading, uint64_t *values,
                                       uint8_t *flags);
    /* The command has exited, and stays a zombie until after LAST. Not called if it lives on. */
    void (*command_ended)(const struct rusage *usage);
    void (*list)(const struct metrihost_lister *lister);
    /* True if the failure that `explain` has just described has no remedy on this machine. */
    bool (*lacks_hardware)(void);
    /*
     * For an ASYNC plugin whose devices the ranks of a node may number differently, or not see at
     * all. Takes a metric that get_event_info gave, named DEVICE or DEVICE/..., and returns what
     * its device is called everywhere, such as a UUID, with what `describe` would say; or NULL.
     */
    const char *(*identify)(const char *metric, uint32_t *traits);
};

#endif
