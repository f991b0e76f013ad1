/*
 * The recorder keeps its signals blocked, and not every wait can be one of base/wait.h: a system
 * call on a dead file server, or a write to a pipe that nobody reads. This thread ends the process
 * if a signal to end lies unheeded for some seconds. The journal stays, for `recover`.
 */
#pragma once

#include <stdbool.h>

/* Signals must be blocked. If it cannot start, there is none. */
void guard_start(void);

/* While the command runs, signals are its business, and it must not lose its relay. */
void guard_pause(bool is_paused);
