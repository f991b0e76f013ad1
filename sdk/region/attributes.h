/* A thread's attributes, as the tail of an Enter. */
#pragma once

#include "caller.h"

enum { ATTRIBUTES_MOST_BYTES = (1 + MOST_ATTRIBUTES) * sizeof(struct attribute) };

/* Gives the size. An attribute that was set after the call began is left out. */
size_t attributes_pack(const struct caller *caller, const struct frame *frame, char *bytes);
