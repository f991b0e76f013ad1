/* How to get from a frame to its caller's: a row of DWARF's CFI, as a short program. */
#pragma once

#include <stdint.h>

/* Registers have DWARF's numbers. REGISTER_RETURN is the column of the return address. */
#if defined(__aarch64__)
enum { REGISTER_FP = 29, REGISTER_RETURN = 30, REGISTER_SP = 31, REGISTER_COUNT = 32 };
#else
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16, REGISTER_COUNT = 17 };
#endif

enum { RULE_MOST_STEPS = 128 };

/* They work on a stack of values, as DWARF's expressions do. */
enum rule_operation {
    STEP_REGISTER, /* pushes the register plus `number` */
    STEP_NUMBER,
    STEP_CFA,
    STEP_LOAD,
    STEP_ADD, /* from here to STEP_AT_LEAST, each replaces two values by one */
    STEP_SUBTRACT,
    STEP_MULTIPLY,
    STEP_AND,
    STEP_SHIFT_LEFT,
    STEP_AT_LEAST,
    STEP_SET_CFA,      /* pops */
    STEP_SET_REGISTER, /* pops the caller's value of the register */
    STEP_RESTORE,      /* the caller's value of the register is saved at the CFA plus `number` */
    STEP_RESTORE_FROM, /* ... or at the address that this pops */
    STEP_RESTORE_PC,   /* as STEP_RESTORE, for a caller that goes on elsewhere than it returns to */
};

struct rule_step {
    uint16_t operation;
    uint16_t reg;
    int32_t number;
};

enum rule_kind {
    RULE_NONE,      /* the caller cannot be found */
    RULE_CALL,      /* an ordinary frame */
    RULE_SIGNAL,    /* the caller was interrupted, so its address is no return address */
    RULE_OUTERMOST, /* there is no caller */
};

struct frame_rule {
    uint32_t kind;
    uint32_t step_count;
    struct rule_step steps[RULE_MOST_STEPS];
};
