/* A thread's attributes, as the tail of an Enter or a Leave. */
#pragma once

#include "caller.h"

enum { ATTRIBUTES_MOST_BYTES = (2 + MOST_ATTRIBUTES) * sizeof(struct attribute) };

/* Gives the size. An attribute that was set after the call began is left out. */
size_t attributes_pack(const struct caller *caller, const struct frame *frame, char *bytes);

/* Reads the thread's CPU clock into an attribute, and gives the size; 0 if it was read just now. */
size_t attributes_pack_cpu_time(struct caller *caller, uint64_t now, char *bytes);
