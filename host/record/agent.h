/* Has the agent run session->inside, the plugins that measure their caller, in the target. */
#pragma once

#include "record/session.h"

int agent_prepare(struct session *session);
