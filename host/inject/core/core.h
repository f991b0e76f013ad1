/* What all of the core shares. inject/agent.h says what the core is. */
#pragma once

#include "inject/agent.h"

extern struct agent *agent __attribute__((visibility("hidden")));

static inline volatile struct thread_state *thread_state(void)
{
    return agent->thread_state();
}

/* agent_enter, for a thread that goes on to call plugins. */
bool core_enter(struct program_state *saved);

/* descriptors.c. Keeps the files that plugins open from taking numbers that the program needs. */

/* Fills the free low numbers, which a program may count on. Pass the result on. */
uint32_t descriptors_hold_low(void);
void descriptors_release(uint32_t held);

/* Many plugins never close a thread's descriptors. The last quarter is left to the program. */
bool descriptors_are_short(void);

/* lookup.c. dlopen and dlsym, made to work in the namespace as a plugin expects from Score-P. */

/* The program's definition of a symbol, or NULL. */
void *lookup_in_program(const char *name);

/* The definition in this namespace that the core's own hides. */
void *lookup_next(const char *name);

/* plugin_libc.c. Fits the plugins' copy of libc to a process that is not theirs. */

void plugin_libc_start(void);

/* plugin_stack.c. The program's stack may be a small thread's, a coroutine's or a signal stack. */

/* NULL when out of memory. It is never freed. */
struct plugin_stack *plugin_stack_new(void);

/* SIGNAL_STACK_SIZE bytes that come with it. */
void *plugin_stack_for_signals(struct plugin_stack *stack);

/* Calls `function` there, with the program's signals blocked. */
void plugin_stack_call(struct plugin_stack *stack, void (*function)(void));

/*
 * With the ticker's blocked too, for a caller that may be on a signal stack: once we are off that,
 * the kernel takes it for free, and would put the next handler over the program's.
 */
void plugin_stack_call_undisturbed(struct plugin_stack *stack, void (*function)(void));

/*
 * plugin_threads.c. Threads and their keys belong to the process, and one libc must manage them
 * all: two would give out the same keys, and each would take the signals of setuid and
 * pthread_cancel for its own. So the plugins' calls go to the program's libc.
 */

void plugin_threads_start(void);

/* Call it before the process gets a second thread. */
void plugin_threads_enable_locks(void);

/* So that their destructors do not run in the child of a fork. Signal-safe. */
void plugin_threads_delete_keys(void);

/*
 * thread_locals.c. The loader allocates a plugin's TLS with the program's malloc, at its first use
 * and after the program has loaded libraries. A tick may have interrupted that malloc. So each
 * thread gets its blocks as it begins, and on x86-64 the core's __tls_get_addr serves them.
 */

/* Before any code of the namespace uses such a variable. */
void thread_locals_start(void);

/* Notes the libraries that have such variables. Call it once the plugins have started. */
void thread_locals_survey(void);

/* For the calling thread, in place of `*blocks`, which are NULL or those of one that is gone. */
bool thread_locals_prepare(struct tls_blocks **blocks, bool is_new_thread);
