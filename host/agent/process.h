/* The measuring of one process, from BEGIN to END, and of its threads as they come and go. */
#pragma once

#include "agent/plan.h"

/*
 * Reads the plan and begins. Whichever needs the agent first calls it. If a plugin refuses the
 * command's first program, this exits: the run must not start.
 */
void process_start_once(void);

/* False too in a child that fork's stand-in has not seen: it must not touch its parent's rings. */
bool process_is_measured(void);

/* Whether it is such a child, as of clone or _Fork. */
bool process_is_stowaway(void);

/* Begins again, on the calling thread: in the child of a fork, or after an exec that failed. */
void process_begin(void);

enum process_ending { PROCESS_EXITS, PROCESS_EXECS };

/* Last readings, END and asynchronous samples. False if there was nothing to end. */
bool process_end(enum process_ending ending);

/* In the child of a fork. Signal-safe. */
void process_forget_parent(void);

/* Tells the recorder of a thread or child that goes unmeasured. Safe after vfork. */
void process_count_unmeasured(void);

/* The creator of a thread calls the first, and takes it back with -1; the thread calls the rest. */
void process_expect_threads(int count);
void process_begin_thread(void);
void process_end_thread(void *unused);

/* Counters, zeroed but for their channel, that the end of the process collects. With its lock. */
struct counters *process_postpone(const struct resident *resident);
