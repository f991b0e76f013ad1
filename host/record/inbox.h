/* The source that takes rings from inside the target: the recorder's end of common/protocol.h. */
#pragma once

#include "record/agent_watch.h"

int inbox_prepare(struct session *session);

/* Has the inbox tell `watch` what the agents send, and end it. */
void inbox_watch_agents(struct session *session, struct agent_watch *watch);

/*
 * Only the command itself can try the tokens of a plugin that measures its caller. After the
 * sources have finished, this fails if one was refused there, and so its main never ran.
 */
int inbox_refusal(const struct session *session);
