/* What the calling thread is doing. Its signal handlers read this, so all of it is volatile. */
#pragma once

#include <stdbool.h>

struct here {
    struct thread *thread; /* NULL unless it is measured */
    int locks_held;        /* its depth in the stand-ins for functions that take a lock */
    bool is_forking;       /* and so may hold any lock of the C library */
    bool is_in_agent;      /* or in a plugin; always, on a plugin's own thread */
    bool tick_is_pending;  /* it came at a bad moment */
};

extern _Thread_local volatile struct here here
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* What here_enter changes, and the program must find as it was. */
struct visit {
    int saved_errno;
    int cancel_state;
};

/* False where calling a plugin could deadlock: in a handler that interrupted us, malloc or fork. */
bool here_enter(struct visit *visit);
void here_leave(const struct visit *visit);
