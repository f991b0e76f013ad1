/*
 * Signals. The command shares our process group, so the terminal reaches it directly; what is sent
 * to us alone is passed on, and we stop when job control stops it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "record/launch.h"
#include "record/witness.h"

struct relay {
    int fd;                 /* readable when relay_attend has work */
    struct witness witness; /* without one, whatever a process sends is passed on */
    bool asked_to_stop;
    uint64_t asked_to_end_at; /* when SIGINT, SIGTERM, SIGHUP or SIGQUIT last came, or 0 */
};

/* Blocks the signals for good. Call it before any thread is made. */
int relay_open(struct relay *relay);

/* `command` is 0 if there is none to pass signals to. */
void relay_attend(struct relay *relay, pid_t command);

/* Whether one of those came in the last few seconds, and so is likely what ended the run. */
bool relay_was_just_asked_to_end(const struct relay *relay);

/* The command was stopped by `signal`: if a shell is waiting to see that, stops us too. */
void relay_follow_stop(struct relay *relay, int signal);

/* Does nothing but the above until the command has exited. Allocates nothing. */
struct launch_news relay_await_exit(struct relay *relay, const struct launch *launch);

/* Ends this process by `signal`, without a core file. */
void relay_die_of(int signal);
