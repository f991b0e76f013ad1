/* What the parts of one run share: its target, its sources of data, and how those are driven. */
#pragma once

#include "common/hosted.h"
#include "common/schedule.h"
#include "model/scope.h"
#include "record/options.h"
#include "trace/journal.h"

struct source;

/* Called on the main thread, in this order. Any but `free` may be NULL. */
struct source_methods {
    /* Take or order BEGIN and the first reading. */
    void (*begin)(struct source *source);
    /* The target runs since `start`. */
    void (*run)(struct source *source, uint64_t start);
    /* When `fd` is readable, at `due`, and before each drain of the journal. */
    void (*attend)(struct source *source);
    /* Take or order the last reading, quickly. `usage` is NULL unless a command has ended. */
    void (*stop)(struct source *source, const struct rusage *usage);
    /* Get all data into the journal. */
    void (*finish)(struct source *source);
    /* Also after a start that failed. */
    void (*free)(struct source *source);

    /* For a source with plugins, between `begin` and `run`. Waits for the reading on order. */
    struct reading_time (*await_first)(struct source *source);
    /* Order a new first reading, as another source has held the start up. */
    void (*renew_first)(struct source *source);
};

/* How long its readings take. The quick ones are the nearest to the command's start and end. */
enum source_pace { SOURCE_UNTIMED, SOURCE_SLOW, SOURCE_QUICK };

/* The first member of each kind of source. */
struct source {
    const struct source_methods *methods;
    int fd;       /* to wait on, or -1 */
    uint64_t due; /* a time to attend to it, or 0 */
    /*
     * `fd` polls an inherited perf event, so perf_event_exit_event wakes us in vain at each exit of
     * a task, and at that task's cost. While exits are frequent, `fd` is only looked at by timer.
     */
    bool wakes_at_exits;
    enum source_pace pace;
    /* For sources_begin alone. */
    struct reading_time first; /* zeros if there is none */
    bool is_first_on_order;
};

/* A process of -p. */
struct attached {
    pid_t pid;
    int fd; /* a pidfd, or -1 */
};

struct session {
    const struct record_options *options;
    struct metrihost_target target;
    ARRAY(struct attached) attached; /* those that are not known to have ended */
    struct journal *journal;
    struct channel channel; /* for the main thread's facts and problems */
    ARRAY(struct source *) sources;
    struct strings metric_names;         /* those known before the command starts */
    bool has_unnamed_metrics;            /* there are others, named only elsewhere */
    ARRAY(struct plugin_request) inside; /* plugins that must run in the target */
    struct strings environment;          /* NAME=VALUE to add for the command */
    char *link;                          /* the value of LINK_VARIABLE, if there is a command */
    struct agent_watch *agents;          /* NULL in a run without the agent */
    uint64_t helpers_cpu_ns;             /* of worker processes */
    bool ticks_recorded;
    bool exits_are_frequent; /* whoever sets it is `due` again soon */
    bool is_hurried;         /* a signal has ended the measuring */
    bool is_over;            /* a source has ended the measuring */
};

void session_add_source(struct session *session, struct source *source);
void session_run_inside(struct session *session, const char *name, const char *library,
                        const char *token);
/* Adds NAME=VALUE to the command's environment. */
void session_setenv(struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

bool session_is_node(const struct session *session);
/* In a job, whether metrics of this scope fall to this run; outside one, all do. */
bool session_covers(const struct session *session, enum scope scope);

bool session_spans_nodes(const struct session *session);

/* Sets what all schedules of the run have in common. */
void session_start_schedule(const struct session *session, struct schedule *schedule,
                            uint64_t start);
/* Records the run's ticks from the first schedule at the user's interval. */
void session_record_ticks(struct session *session, const struct schedule *schedule);

/* The time-out for a plugin's calls from the last reading on. */
uint64_t session_final_timeout(const struct session *session, bool holds_samples);

/* A ring that holds this plugin's ticks while the journal is busy for a while. */
size_t session_ring_capacity(uint64_t period_ns, size_t metric_count);

/* Each of these adds one kind of source, or sets it up. They are called in this order. */

/* Pairs the run's clock with those that Score-P can use, so that `merge` can line the two up. */
void other_clocks_prepare(struct session *session);
/* The bundled plugins, each on a thread of its own in this process. */
int sampling_prepare(struct session *session);
/*
 * A foreign plugin, in a worker process. One that refuses stops the run; one that crashes or hangs
 * costs only its own metrics. One that measures its caller is put on session->inside instead.
 */
int worker_prepare(struct session *session, const struct plugin_request *request);
/* Follows the journal's records, to show current values while the run lasts. */
void live_prepare(struct session *session);
/* Takes rings from inside the command: the recorder's end of common/protocol.h. */
int ring_server_prepare(struct session *session);
/* Passes the options for regions on to the command. */
int regions_prepare(struct session *session);
/* With --markers, hooks the adapters of sdk/markers into the command; else it may suggest that. */
int markers_prepare(struct session *session);
/* Has the agent run session->inside in the command. Fails if it cannot get in there. */
int agent_prepare(struct session *session);
/* Follows the processes and threads of a command or of -p, by the kernel's records if it can. */
void processes_prepare(struct session *session);
/* Keeps the recorder's threads on a spare CPU, or else on the target's own. */
void placement_prepare(struct session *session);
/* Last, as it takes what locked memory is left. Fails only if the user asked for stacks. */
int stacks_prepare(struct session *session);

/* For markers_prepare: the tool whose markers the ELF file imports, or NULL. */
const char *markers_imported_by(int fd);

/* Adds an event that the agent reads only where a region begins or ends. */
void agent_read_at_boundaries(struct session *session, const struct plugin *plugin,
                              const struct event_request *event);

/* Takes the first readings, each as near to the start as its source's speed allows. */
void sources_begin(struct session *session);
/* Takes or orders the last readings, the quick ones first. */
void sources_stop(struct session *session, const struct rusage *usage);

/* The facts of docs/format.md that are known before the start. */
void session_record_facts(struct session *session);
