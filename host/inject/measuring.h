/* What the files of the preloaded half share. measuring.c begins and ends a core's work. */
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

/* plan.c */

/* False if there is no plan for this agent. */
bool plan_read(struct agent_plan *plan);

/* Whether `text`, the variable or its value, is this plan and not that of another metrihost. */
bool plan_is_in(const struct agent_plan *plan, const char *text);

/* PLAN_IS_STUCK, in such a text. */
bool plan_says_stuck(const char *text);
void plan_set_stuck(char *text, bool is_stuck);

/* lifetime.c. Where the agent learns that a program or a thread begins or ends. */

/* Whether the caller is the only thread of the process, those of plugins included. */
bool lifetime_is_only_thread(void);

/* In the child of a fork. */
void lifetime_forget_other_threads(void);

/*
 * signal_stack.c. A tick's signal frame takes several KiB, which a coroutine's stack or the
 * program's signal stack may lack. So a ticked thread has a roomy signal stack, while sigaltstack
 * shows the program's.
 */

/* For the calling thread. `memory` has SIGNAL_STACK_SIZE bytes; only the first call counts. */
void signal_stack_use(void *memory);

/* Whether the calling thread is in a handler that runs on a signal stack. */
bool signal_stack_is_in_use(void);

/* next.c. NEXT(f) is the f that the program would call without the agent. */

// clang-format off
#define NEXT_FUNCTIONS(X)                                                                          \
    X(read) X(write) X(prctl) X(syscall) X(dl_iterate_phdr) X(pthread_create) X(thrd_create)       \
    X(fork) X(daemon) X(forkpty) X(_exit) X(execve) X(execvpe) X(fexecve) X(posix_spawn)           \
    X(posix_spawnp) X(system) X(popen)
// clang-format on

#define NEXT_INDEX(name) NEXT_INDEX_##name,
enum next_index { NEXT_FUNCTIONS(NEXT_INDEX) NEXT_COUNT };

/* Looks it up if need be: other libraries' constructors call us before ours has run. */
void *next_function(enum next_index index);
/* So that no later call needs the loader. */
void next_find_all(void);

#define NEXT(name) ((__typeof__(&name))next_function(NEXT_INDEX_##name))
