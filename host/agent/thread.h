/* One measured thread: its counters, its ring and its ticks. Each call is for the calling thread.
 */
#pragma once

#include <sys/queue.h>

#include "agent/plan.h"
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
    uint64_t next_due_cpu_ns; /* for counting the ticks that brought no reading */
    uint64_t rest_until;
    char name[16];
    /* By resident; NULL where it has none. Those of ASYNC plugins belong to the process. */
    struct counters *counters[];
};

/* NULL if the recorder cannot be reached, or memory is short. */
struct thread *thread_new(void);

/* With the process's lock. */
void thread_add_counters(struct thread *thread, struct resident *resident);

/* The first readings, and the timer. */
void thread_start(struct thread *thread);

/* Takes the reading that is due, unless that is not safe now. Signal-safe. */
void thread_tick(void);

/* Stops the timer, and takes the last readings. */
void thread_read_last(struct thread *thread);

/* Ends the streams of one plugin, and frees its counters, unless it is ASYNC. */
void thread_close(struct thread *thread, const struct resident *resident, bool ends_process,
                  uint16_t end_flags);

/* Around calls into plugins without the process's lock. False if the process has ended. */
bool thread_begin_reading(struct thread *thread);
void thread_end_reading(struct thread *thread);
