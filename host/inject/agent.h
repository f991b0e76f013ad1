/*
 * The agent has two halves. The preloaded one, in this folder, sees the program start threads and
 * processes. The core, in core/, drives the plugins. It is the first library of a link-map
 * namespace (dlmopen), where it and the plugins have their own copy of every library, libc too. So
 * a plugin shares no lock, heap or static buffer with the code that a tick interrupts.
 *
 * This is what the halves know of each other, and what both use. See docs/design-agent.md.
 */
#pragma once

#include <dlfcn.h>
#include <threads.h>

#include "common/agent_plan.h"
#include "common/boundary.h"
#include "common/clock.h"

enum { SIGNAL_STACK_SIZE = 256 * 1024 };

/* Signal handlers read this, so it is used as volatile. */
struct thread_state {
    struct agent_thread *thread; /* NULL unless it is measured */
    bool is_in_agent;            /* or in a plugin; always, on a plugin's own thread */
    struct limited_call *limited_call;
    struct tls_blocks *tls_blocks;
};

/* What the recorder has asked for. */
struct agent_plan {
    char *variable; /* NAME=VALUE, to pass on; NULL if the agent is idle */
    const char *agent;
    const char *folder;
    const char *link;
    uint64_t interval_ns;
    uint64_t timeout_ns;
    long responsible_pid;
    char **tokens; /* enum plan_token_field, for each */
    size_t token_count;
    bool recorder_was_stuck;
    bool may_refuse; /* the command's first program has yet to reach its main */
};

/* One for each program. It outlives the cores, since the child of a fork may load a new one. */
struct agent {
    struct agent_plan plan;
    _Atomic int pid;                 /* of the process that the core measures; else 0 */
    struct agent_status *status;     /* of its first thread; NULL before it has begun */
    _Atomic bool *recorder_is_stuck; /* shared with forked children */
    _Atomic bool may_lack_tsc;       /* a thread has called prctl(PR_SET_TSC) */
    _Atomic bool is_restricted;      /* by seccomp, so the agent has withdrawn */

    volatile struct thread_state *(*thread_state)(void);
    /* Gives the calling thread SIGNAL_STACK_SIZE bytes for its handlers, for good. */
    void (*use_signal_stack)(void *memory);
    /* glibc's, which the core cannot look up, as it interposes them. */
    __typeof__(&dlopen) dlopen;
    __typeof__(&dlsym) dlsym;
    __typeof__(&dlerror) dlerror;
};

enum process_ending { PROCESS_EXITS, PROCESS_EXECS };

struct core {
    /* Loads the plugins. False if one of them could not be loaded; `begin` then reports it. */
    bool (*load)(struct agent *agent);
    /* Starts them on the calling thread. Gives a reason to refuse the run, or NULL. */
    const char *(*begin)(void);
    /* Instead of `begin`, if another core takes over. */
    void (*abandon)(void);
    /* Last readings, END and asynchronous samples. False if there was nothing to end. */
    bool (*end)(enum process_ending ending);
    /* Whether all its plugins know of forks, as bundled ones do. Signal-safe. */
    bool (*can_follow_fork)(void);
    /* In the child of a fork, one of these two. The second is signal-safe. */
    void (*follow_fork)(void);
    void (*disown)(void);

    void (*begin_thread)(void);
    void (*end_thread)(void);
    /* Before and after each pthread_create, where glibc may replace the ticker's handler. */
    void (*expect_threads)(void);
    void (*keep_ticking)(void);
    /* Takes a reading if the timer has long been silent. Signal-safe. */
    void (*tick_if_overdue)(void);
    boundary_read_function *read_boundary;
};

#define CORE_SYMBOL "metrihost_agent_core"

/* What agent_enter changes, and the program must find as it was. */
struct program_state {
    int cancel_state;
    int tsc_mode;
};

/* False if the thread is in the agent already, as when a handler has interrupted a reading. */
bool agent_enter(const struct agent *agent, struct program_state *saved);
void agent_leave(const struct agent *agent, const struct program_state *saved);

/* Tells the recorder of a thread or child that goes unmeasured. Safe after vfork. */
void agent_count_absence(const struct agent *agent);

/* What pthread_create or thrd_create was given. */
struct thread_routine {
    void *(*posix)(void *);
    thrd_start_t c11;
    void *argument;
};

void *thread_routine_call(struct thread_routine routine);

/* Waits `limit_ns` at most for a thread that may never get there. False if not. Keeps errno. */
bool poll_until(bool (*is_true)(void *context), void *context, uint64_t limit_ns);

/*
 * Opens the definition of our `name`, which exports.map must list. In C it is called our_NAME,
 * since headers define some of these names inline.
 */
#define INTERPOSE(type, name, ...)                                                                 \
    __attribute__((visibility("default"))) type our_##name(__VA_ARGS__) __asm__(#name);            \
    type our_##name(__VA_ARGS__)
