/* The source that samples call stacks. docs/design-stacks.md explains it. */
#pragma once

#include "record/session.h"
#include "record/stacks/rate.h"

/* Fails only if the user asked for stacks. Call it last: it takes what locked memory is left. */
int stacks_prepare(struct session *session);
