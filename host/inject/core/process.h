/* The measuring of one process, from BEGIN to END, and of its threads as they come and go. */
#pragma once

#include "inject/core/agent_plugin.h"

/* The members of struct core, which says what each does. */
bool process_load(void);
const char *process_begin(void);
void process_abandon(void);
bool process_end(enum process_ending ending);
bool process_can_follow_fork(void);
void process_follow_fork(void);
void process_begin_thread(void);
void process_end_thread(void);

/* Reads the per-process plugins on the calling thread, unless another has just done so. */
void process_tick(uint64_t missed);

/* Counters, zeroed but for their channel, that the end of the process closes. With its lock. */
struct counters *process_new_counters(const struct agent_plugin *plugin);
