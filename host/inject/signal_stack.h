/*
 * A tick's signal frame takes several KiB, which a coroutine's stack or the program's signal stack
 * may lack. So a ticked thread has a roomy signal stack, while sigaltstack shows the program's.
 */
#pragma once

#include <stdbool.h>

/* For the calling thread. `memory` has SIGNAL_STACK_SIZE bytes; only the first call counts. */
void signal_stack_use(void *memory);

/* Whether the calling thread is in a handler that runs on a signal stack. */
bool signal_stack_is_in_use(void);
