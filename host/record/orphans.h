/*
 * As a child subreaper, the recorder becomes the parent of each descendant of the command whose
 * own parent ends. Otherwise init would take it, and its rusage. It gets no signal from us, and
 * the run does not wait for it.
 */
#pragma once

#include <metrihost/extension.h>

/*
 * Call just before the command runs, on the main thread. The children that we have by then, and
 * their sessions, are never taken for orphans; any that the main thread starts later would be.
 */
void orphans_adopt(pid_t command);

/* Waits for those that have ended. With `command_ended`, also for those that are in exit(2). */
void orphans_reap(bool command_ended);

/* The `orphans` of struct metrihost_target. */
void orphans_read(struct metrihost_reaped *reaped, void (*visit)(pid_t pid, void *context),
                  void *context);
