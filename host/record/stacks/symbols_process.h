/* The recorder's end of helpers/symbols/protocol.h. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "helpers/symbols/protocol.h"

/* Zeroed, it is ready. The helper starts with the first question, and again after a failure. */
struct symbols_process {
    pid_t pid;
    int socket;
    uint64_t cpu_ns;          /* of the helpers that have ended */
    _Atomic bool is_given_up; /* any thread may set it: all questions then fail at once */
};

/* Returns 0, or -ETIMEDOUT if the helper hung, -EPIPE if it crashed, or -ECANCELED. */
int symbols_ask(struct symbols_process *process, const struct symbols_question *question,
                struct symbols_answer *answer);
void symbols_dismiss(struct symbols_process *process);
