/*
 * The agent's one signal. It is the one that glibc keeps for setuid in threaded programs: a program
 * can neither handle, block nor wait for it, so all of the program's signals stay its own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { TICKER_NONE = -1 };

/* `tick` runs in the handler, with every signal blocked. */
void ticker_prepare(void (*tick)(void));

/*
 * glibc sets its own handler when a process gets its second thread. Call this afterwards,
 * and once at the start, with or without ticker_prepare.
 */
void ticker_install(void);
/* Drops the handler that the plugins' copy of glibc sets if it starts a thread for itself. */
void ticker_reclaim(void);

/*
 * Ticks the calling thread after each `period_ns` of its user time. That advances only when the
 * kernel's own tick finds the thread in user code, so the signal interrupts no system call.
 */
int ticker_start(uint64_t period_ns);
void ticker_stop(volatile _Atomic int *timer);

/*
 * Brings another thread's next tick forward. False if it would cut a wait short: only a thread that
 * runs, or waits on a futex with no time-out, as parked OpenMP threads do, is ticked.
 */
bool ticker_hurry(int timer, pid_t tid);

enum call_outcome { CALL_RETURNED, CALL_HUNG, CALL_GAVE_UP };

/*
 * Calls `function`. After each `limit_ns`, unless that is 0, the handler asks `is_to_blame`, and if
 * so jumps out of the call.
 */
enum call_outcome ticker_call_limited(void (*function)(void *), void *argument, uint64_t limit_ns,
                                      bool (*is_to_blame)(void));

/* Jumps out of such a call, if this thread is in one. */
void ticker_give_up_call(void);
