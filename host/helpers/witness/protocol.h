/*
 * The kernel does not say whether a signal was sent to the recorder alone, or to its process group
 * or whole job. A second process beside it, the witness, tells: what reached that has reached the
 * command too.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Asked on the witness's standard input; it answers with one bool. */
struct witness_question {
    int signal;
    pid_t sender;
};
