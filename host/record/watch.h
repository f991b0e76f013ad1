/* The main thread's work while the target runs: signals, sources, and draining the journal. */
#pragma once

#include "record/session.h"
#include "target/launch.h"
#include "target/relay.h"

struct watch {
    struct session *session;
    struct relay relay;
    struct launch launch;
    int attached_fd;         /* a pidfd for -p, or -1 */
    struct launch_news news; /* the latest of the command */
};

/* Fails if there is no such process. */
int watch_attach(struct watch *watch, pid_t pid);

/* Returns when the target has ended, at `deadline`, or with no command on a signal to end. */
void watch_measuring(struct watch *watch, uint64_t deadline);
