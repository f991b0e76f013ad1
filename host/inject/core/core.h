/* What all of the core shares. inject/agent.h says what the core is. */
#pragma once

#include "inject/agent.h"

extern struct agent *agent __attribute__((visibility("hidden")));

static inline volatile struct thread_state *thread_state(void)
{
    return agent->thread_state();
}

/* What core_enter changes, and the program must find as it was. */
struct visit {
    int cancel_state;
    int tsc_mode;
};

/* False if the thread is in the agent already, as when a handler has interrupted a reading. */
bool core_enter(struct visit *visit);
void core_leave(const struct visit *visit);
