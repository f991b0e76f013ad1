/*
 * Signals. The command shares our process group, so the terminal reaches it directly; what is sent
 * to us alone is passed on, and we stop when job control stops it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The process of helpers/witness. Zeroed, there is none, and it has seen nothing. */
struct witness {
    pid_t pid;
    int socket;
};

/* Signals must be blocked. If it cannot start, there is none. */
void witness_start(struct witness *witness);

/* Ask about every signal that we get, or an old one could pass for a later. */
bool witness_saw(struct witness *witness, int signal, pid_t sender);

/* It ends meanwhile, so that witness_dismiss need not wait. */
void witness_release(const struct witness *witness);
void witness_dismiss(struct witness *witness);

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

/* Ends this process by `signal`, without a core file. */
void relay_die_of(int signal);

/*
 * The recorder keeps its signals blocked, and not every wait can be one of base/wait.h: a system
 * call on a dead file server, or a write to a pipe that nobody reads. So the guard, a thread, ends
 * the process if a signal to end stays pending for some seconds. The journal stays, for `recover`.
 */
void guard_start(void);
/* While the command runs, signals are its business, and it must not lose its relay. */
void guard_pause(bool is_paused);
