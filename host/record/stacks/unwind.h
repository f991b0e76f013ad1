/* Steps from frame to frame through a copy of a thread's registers and stack. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "helpers/symbols/rule.h"

struct unwind_cursor {
    uint64_t pc;
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_start; /* the address that `stack` was copied from */
    const unsigned char *stack;
    size_t stack_size;
};

/* Moves to the caller's frame. Returns false if it lies beyond the copy, or the steps are bad. */
bool unwind_step(struct unwind_cursor *cursor, const struct rule_step *steps, size_t count);
