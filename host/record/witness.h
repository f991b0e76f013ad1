/*
 * The kernel does not say whether a signal was sent to us alone, or to our process group or whole
 * job. A second process beside us tells: what reached it has reached the command too.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Asked on the witness's standard input; it answers with one bool. */
struct witness_question {
    int signal;
    pid_t sender;
};

enum { WITNESS_WAIT_MS = 20 }; /* a batch system signals one process after another */

/* Zeroed, there is none, and it has seen nothing. */
struct witness {
    pid_t pid;
    int socket;
};

/* Signals must be blocked. If it cannot start, there is none. */
void witness_start(struct witness *witness);

/* Ask about every signal that we get, or an old one could pass for a later. */
bool witness_saw(struct witness *witness, int signal, pid_t sender);

void witness_dismiss(struct witness *witness);
