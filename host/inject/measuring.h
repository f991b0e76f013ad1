/* Begins and ends the measuring of this process, by a core. */
#pragma once

#include "inject/agent.h"

#pragma GCC visibility push(hidden)
extern struct agent agent;
extern const struct core *core; /* NULL if the agent is idle */
extern _Thread_local volatile struct thread_state thread_state
    __attribute__((tls_model("initial-exec")));
#pragma GCC visibility pop

/*
 * Reads the plan and begins. Whichever needs the agent first calls it. If a plugin refuses the
 * command's first program, this exits: the run must not start.
 */
void measuring_start_once(void);

/* Begins again, with a new core: in the child of a fork, or after an exec that failed. */
void measuring_begin(void);

/* False if there was nothing to end. */
bool measuring_end(enum process_ending ending);

/* False too in a child of vfork or clone, which must not touch its parent's rings. */
bool measuring_is_on(void);

/* Tells the recorder of a thread or child that goes unmeasured. Safe after vfork. */
void measuring_count_absence(void);
