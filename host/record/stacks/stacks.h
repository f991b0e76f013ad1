/* The source that samples call stacks. docs/design-stacks.md explains it. */
#pragma once

#include "record/session.h"

/* Not 100, which would keep step with the program's own timers. */
enum { STACKS_DEFAULT_HZ = 99, STACKS_MOST_HZ = 10000 };

/* Fails only if the user asked for stacks. Call it last: it takes what locked memory is left. */
int stacks_prepare(struct session *session);
