/* One measured thread: its counters, ring and ticks. Each call is for the calling thread. */
#pragma once

#include <sys/queue.h>

#include "agent/plan.h"
#include "link/protocol.h"
#include "plugin/counters.h"

/* One that has ended is used again, with its ring and stack. */
struct thread {
    LIST_ENTRY(thread) link;
    struct channel channel;
    struct agent_status *status;
    struct aside *aside;
    _Atomic bool is_reading;
    _Atomic bool is_stopped; /* by the end of the process: its plugins must be left alone */

    int timer;
    uint64_t next_due_cpu_ns; /* of the next reading; UINT64_MAX if it gets no ticks */
    uint64_t next_tick;       /* when a tick is made up, if the timer has sent none */
    uint64_t rest_until;
    char name[16];
    /* By resident; NULL where it has none. Those of ASYNC plugins belong to the process. */
    struct counters *counters[];
};

/* NULL if the recorder cannot be reached, or memory is short. `aside` may be NULL, for a new one.
 */
struct thread *thread_new(enum link_kind kind, struct aside *aside);

/* With the process's lock. A failure is reported. */
void thread_add_counters(struct thread *thread, struct resident *resident);

/* The first readings, and the timer. */
void thread_start(struct thread *thread);

/* Takes a reading, if one is due and that is safe now. Signal-safe, as is the next. */
void thread_tick(void);
/* Whether it is long since the last tick. */
bool thread_is_overdue(void);

/* Stop the timer first. */
void thread_read_last(struct thread *thread);

/* Ends the streams of one plugin, and frees its counters, unless it is ASYNC. */
void thread_close(struct thread *thread, const struct resident *resident, bool ends_process,
                  uint16_t end_flags);

/* Around calls into plugins without the process's lock. False if the process has ended. */
bool thread_begin_reading(struct thread *thread);
void thread_end_reading(struct thread *thread);
