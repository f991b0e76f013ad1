/* What the ring server does with the table that lies behind a ring: of calls, or of an agent. */
#pragma once

#include "common/agent_plan.h"
#include "common/protocol.h"
#include "record/session.h"

/* Copies a thread's table of calls, which the thread goes on writing, into the journal. */
struct call_watch;

/*
 * The table lies `offset` bytes into `memory`, which stays mapped until the watch has ended, as far
 * as CALL_FIRST_PATHS. The file behind it holds all of the table.
 */
struct call_watch *call_watch_new(void *memory, size_t offset);

/* Writes what has changed, if that is due. `watch` may be NULL, here and below. */
void call_watch_attend(struct call_watch *watch, struct channel *channel);

/* Writes the last totals, and frees the watch. */
void call_watch_end(struct call_watch *watch, struct channel *channel);

/* Reports a loss where an agent is silent: in a program that it never reached, or that died. */
struct agent_watch;

/* Expects an agent to report from the command. */
struct agent_watch *agent_watch_new(struct session *session);

void agent_watch_message(struct agent_watch *watch, pid_t sender,
                         const struct link_message *message);

/* The last look at the table of a ring. */
void agent_watch_departure(struct agent_watch *watch, pid_t pid, const struct agent_status *status);

/*
 * Only the command itself can try the tokens of a plugin that measures its caller. After the
 * sources have finished, this fails if one was refused there. `watch` may be NULL.
 */
int agent_watch_refusal(const struct agent_watch *watch);

/* Reports the programs that are still expected, and frees the watch, which may be NULL. */
void agent_watch_end(struct agent_watch *watch);
