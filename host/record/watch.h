/* The main thread's work while the target runs: signals, sources, and draining the journal. */
#pragma once

#include "record/drainer.h"
#include "record/launch.h"
#include "record/relay.h"
#include "record/session.h"

struct attached {
    pid_t pid;
    int fd; /* a pidfd, or -1 */
};

struct watch {
    struct session *session;
    struct relay relay;
    struct launch launch;
    struct drainer drainer;
    ARRAY(struct attached) attached; /* the processes of -p that are not known to have ended */
    struct launch_news news;         /* the latest of the command */
};

/* To the processes of -p, if any. Fails if one does not exist. */
int watch_attach(struct watch *watch);
/* The drainer, and what watch_attach made. */
void watch_free(struct watch *watch);

/* Returns when the target has ended, at `deadline`, or with no command on a signal to end. */
void watch_measuring(struct watch *watch, uint64_t deadline);
