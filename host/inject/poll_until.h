/* Waiting for another thread of the program, which may never get there. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

/* Polls for `limit_ns` at most, and returns whether it came true. Keeps errno. */
bool poll_until(bool (*is_true)(void *context), void *context, uint64_t limit_ns);
