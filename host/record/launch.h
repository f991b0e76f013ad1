/* Starts the command, held before exec so that measuring covers all of it and nothing else. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include <metrihost/extension.h>

#include "base/text.h"

struct launch {
    pid_t pid; /* 0 if there is none, or no longer */
    int socket;
    bool released;
    const char *program;
};

/* Forks. Call it before changing anything that a child inherits. `user` may be NULL. */
int launch_hold(struct launch *launch, char **command, const char *user);

/* Lets it exec, with each NAME=VALUE of `environment` added, and adopts its orphans. */
void launch_release(struct launch *launch, const struct strings *environment);

/* After the release: fails if exec did. */
int launch_exec_error(struct launch *launch);

/* Ends a child that was never released, and reaps one that has exited. */
void launch_dismiss(struct launch *launch);

enum launch_state { LAUNCH_RUNNING, LAUNCH_STOPPED, LAUNCH_EXITED };

struct launch_news {
    enum launch_state state;
    int signal; /* that stopped or killed it, or 0 */
    int status; /* as a shell gives it */
    struct rusage usage;
};

/*
 * Call at each SIGCHLD: it also reaps orphans. A command that has exited stays a zombie, so that
 * /proc still has its totals.
 */
struct launch_news launch_poll(const struct launch *launch);

/*
 * As a child subreaper, the recorder becomes the parent of each descendant of the command whose
 * own parent ends. Otherwise init would take it, and its rusage. It gets no signal from us, and
 * the run does not wait for it.
 *
 * Call this just before the command runs, on the main thread. The children that we have by then,
 * and their sessions, are never taken for orphans; any that the main thread starts later would be.
 */
void orphans_adopt(pid_t command);

/* Waits for those that have ended. With `command_ended`, also for those that are in exit(2). */
void orphans_reap(bool command_ended);

/* The `orphans` of struct metrihost_target. */
void orphans_read(struct metrihost_reaped *reaped, void (*visit)(pid_t pid, void *context),
                  void *context);
