/* A stack for plugins: the program's may be a small thread's, a coroutine's or a signal stack. */
#pragma once

struct plugin_stack;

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
