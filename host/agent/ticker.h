/*
 * The agent's one signal. It is the one that glibc keeps for setuid in threaded programs: a program
 * can neither handle, block nor wait for it, so all of the program's signals stay its own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TICKER_NONE = -1 };

/* `tick` runs in the handler, with every signal blocked, and gets the interrupted address. */
void ticker_install(void (*tick)(uintptr_t address));

/* glibc sets its own handler when a process gets its second thread. Call this afterwards. */
void ticker_reinstall(void);

/*
 * Ticks the calling thread after each `period_ns` of its CPU time. The kernel sends such a signal
 * on the way back to user code, so it interrupts no system call.
 */
int ticker_start(uint64_t period_ns);
void ticker_stop(int *timer);

/* Calls `function`, and jumps out of it after `limit_ns`, unless that is 0. False if so. */
bool ticker_call_limited(void (*function)(void *), void *argument, uint64_t limit_ns);
