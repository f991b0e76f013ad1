/* Finds out whether an event can be counted here, and how much of it. */
#pragma once

#include "kernel.h"

/* Set `place` to where the target is, and zero the rest. */
struct prober {
    struct place place;
    bool asked;
    int kernel_error, user_error; /* of a counter with and without the kernel's part */
};

/*
 * Returns 0 if `event` opens; else -1 and explains. Where only the user's part may be counted it
 * narrows and renames the event. It drops the kinds of core that lack it.
 */
int probe_event(struct prober *prober, struct event *event);
