/* One measured thread: its counters, ring and ticks. Each call is for the calling thread. */
#pragma once

#include "common/boundary.h"
#include "common/protocol.h"
#include "inject/core/agent_plugin.h"

/* One that is gone is used again, with its ring and stacks. */
struct agent_thread {
    struct agent_thread *prev, *next;
    struct channel channel;
    struct agent_status *status;
    struct plugin_stack *stack;
    struct tls_blocks *tls_blocks;
    pid_t tid;
    _Atomic bool must_finish; /* at its next tick, since the process ends */
    _Atomic bool has_finished;
    _Atomic bool is_reading;
    _Atomic bool is_stopped; /* by the end of the process: its plugins must be left alone */

    _Atomic int timer;
    uint64_t next_due_cpu_ns; /* of the next reading; UINT64_MAX if it gets no ticks */
    uint64_t next_tick;       /* when a tick is made up, if the timer has sent none */
    uint64_t rest_until;
    char name[16];
    /* Of each per-thread plugin; NULL where it has none. Those of ASYNC ones are the process's. */
    struct counters *counters[];
};

/* NULL if the recorder cannot be reached, or memory is short. */
struct agent_thread *thread_new(enum link_kind kind);

/* With the process's lock. A failure is reported. */
void thread_add_counters(struct agent_thread *thread, struct agent_plugin *plugin);

/* The first readings, and the timer. */
void thread_start(struct agent_thread *thread);

/* Takes a reading, if one is due. Signal-safe, as is the next. */
void thread_tick(void);
void thread_tick_if_overdue(void);

boundary_read_function thread_read_boundary;

/* Stop the timer first. */
void thread_read_last(struct agent_thread *thread);

/* The last readings and the ends of all streams but those of ASYNC plugins. */
void thread_finish(struct agent_thread *thread);

/* Ends the streams of one plugin, and frees its counters, unless it is ASYNC. */
void thread_close(struct agent_thread *thread, const struct agent_plugin *plugin, bool ends_process,
                  uint16_t end_flags);

/* Around calls into plugins without the process's lock. False if the process has ended. */
bool thread_begin_reading(struct agent_thread *thread);
void thread_end_reading(struct agent_thread *thread);

/* process.c. Reads the per-process plugins on this thread, unless another has just done so. */
void process_tick(uint64_t missed);
/* Counters, zeroed but for their channel, that the end of the process closes. With its lock. */
struct counters *process_new_counters(const struct agent_plugin *plugin);
