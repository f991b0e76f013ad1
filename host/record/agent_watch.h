/* Turns an agent's silence into a reported loss: programs that it never reached, and deaths. */
#pragma once

#include "common/agent_plan.h"
#include "common/protocol.h"
#include "record/session.h"

struct agent_watch;

/* Expects an agent to report from the command. Takes `sources`, the plugins' names, over. */
struct agent_watch *agent_watch_new(struct session *session, struct strings sources);

void agent_watch_message(struct agent_watch *watch, pid_t sender,
                         const struct link_message *message);

/* The last look at the table of a ring. */
void agent_watch_departure(struct agent_watch *watch, pid_t pid, const struct agent_status *status);

/* Fails with the reason if the agent has stopped the command. `watch` may be NULL. */
int agent_watch_refusal(const struct agent_watch *watch);

/* Reports the programs that are still expected, and frees the watch, which may be NULL. */
void agent_watch_end(struct agent_watch *watch);
