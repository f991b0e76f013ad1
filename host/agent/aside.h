/* A stack for plugins: the program's may be a small thread's, a coroutine's or a signal stack. */
#pragma once

struct aside;

/* NULL when out of memory. It is never freed. */
struct aside *aside_new(void);

/* Calls `function` there, with the program's signals blocked. */
void aside_call(struct aside *aside, void (*function)(void));

/*
 * With the ticker's blocked too, for a caller that may be on a signal stack: once we are off that,
 * the kernel takes it for free, and would put the next handler over the program's.
 */
void aside_call_undisturbed(struct aside *aside, void (*function)(void));
