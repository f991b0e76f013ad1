/* Waiting for another thread of the program, which may never get there. */
#pragma once

#include <stdbool.h>

/* Polls for a second at most, and returns whether it came true. Keeps errno. */
bool patience_await(bool (*is_true)(void *context), void *context);
