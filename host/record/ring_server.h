/* The source that takes rings from inside the target: the recorder's end of common/protocol.h. */
#pragma once

#include "record/agent_watch.h"

int ring_server_prepare(struct session *session);

/* Has the ring server tell `watch` what the agents send, and end it. */
void ring_server_watch_agents(struct session *session, struct agent_watch *watch);

/*
 * Only the command itself can try the tokens of a plugin that measures its caller. After the
 * sources have finished, this fails if one was refused there, and so its main never ran.
 */
int ring_server_refusal(const struct session *session);
