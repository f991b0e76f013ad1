/* Has the agent run session->inside, the plugins that measure their caller, in the target. */
#pragma once

#include "record/session.h"

/* Adds a token that is read only where a region begins or ends. Its metric is named `label`. */
void agent_read_at_boundaries(struct session *session, const char *name, const char *library,
                              const char *token, const char *label);

/* After ring_server_prepare. Fails if the agent cannot get into the target. */
int agent_prepare(struct session *session);
