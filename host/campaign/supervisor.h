/*
 * Runs one command at a time, each in a process group of its own that never outlives the campaign.
 * Between start and stop, SIGINT, SIGTERM, SIGHUP and SIGQUIT end a wait with -EINTR.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/text.h"

enum group_slot { FOREGROUND, BACKGROUND, GROUP_SLOTS };

struct supervisor {
    sigset_t awaited, old_mask;
    int interrupted_by;     /* a signal, or 0 */
    int null;               /* /dev/null */
    int lifeline;           /* the guard wakes when this pipe closes */
    pid_t guard;            /* the process that ends the group if this one is killed */
    volatile pid_t *groups; /* shared with the guard: the command's and the background's, or 0 */
    /* Told once of a wait that has lasted a second. May be NULL. */
    void (*tell_wait)(void *context, const char *what);
    /* Called in the guard, once it has ended the groups of a killed campaign. May be NULL. */
    void (*after_kill)(void *context);
    void *context;
};

struct child {
    const struct strings *words;
    const struct strings *environment; /* NAME=VALUE, added to ours */
    int output, errors;                /* descriptors; an `output` of -1 discards */
    uint64_t timeout_ns;               /* 0 for none */
    bool may_leave_processes;
    const char *what; /* for tell_wait; NULL for a measurement, which it would disturb */
};

struct ending {
    int status; /* as a shell gives it */
    bool timed_out, left_processes;
};

/*
 * The guard locks byte `lock_byte` of `lock_fd` for its life, so this waits until the guard of a
 * killed campaign has ended that campaign's last command. Set the callbacks first, and zero the
 * rest.
 */
int supervisor_start(struct supervisor *supervisor, int lock_fd, off_t lock_byte);
void supervisor_stop(struct supervisor *supervisor);

int supervisor_run(struct supervisor *supervisor, const struct child *child, struct ending *ending);
/* The two halves of that, for the one child in the background. Gives a pid or a negative errno. */
pid_t supervisor_spawn(const struct supervisor *supervisor, const struct child *child,
                       enum group_slot slot);
int supervisor_end_group(struct supervisor *supervisor, enum group_slot slot);
/* `what` is for tell_wait, or NULL. */
int supervisor_sleep(struct supervisor *supervisor, uint64_t ns, const char *what);

/* complaint.c: what a failed command's standard error says of the cause. */

/*
 * The last lines of the file that say something, on one line; "" if none. A heading is a line that
 * indented ones follow. The caller frees the result.
 */
char *complaint_read(int fd, bool with_headings);
