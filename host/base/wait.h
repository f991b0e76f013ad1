/*
 * A wait that may take long. After a second it tells the user what it waits for, and SIGINT,
 * SIGTERM, SIGHUP or SIGQUIT then ends it. Signals do not end it earlier, so that a healthy source
 * has time to deliver its data. Only the main thread may use it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { WAIT_LOOK_EVERY_MS = 50 };

struct wait {
    const char *what; /* follows "waiting for "; NULL to say nothing */
    uint64_t began;
    bool is_told;
};

struct wait wait_begin(const char *what);

/*
 * Call it about every WAIT_LOOK_EVERY_MS. Fails with -EINTR if one of those signals is blocked and
 * pending. The signal stays pending, for record/relay.h.
 */
int wait_check(struct wait *wait);

/* Returns 0 once `fd` is readable or hung up, or -EINTR as above. */
int wait_readable(const char *what, int fd);

/* One of those signals that is pending and not ignored, or 0. Any thread may ask. */
int wait_pending_signal(void);

/* The signal that has ended a wait, or 0. */
int wait_interruption(void);

/* Sets who shows a line to the user; NULL, as at first, for no one. */
void wait_tell_with(void (*tell)(const char *text));
