#include "record/stacks/unwind.h"

#include <string.h>

enum { MOST_VALUES = 16 };

#if defined(__aarch64__)
#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* without pointer authentication's bits */
#else
#define CODE_ADDRESS_MASK UINT64_MAX
#endif

struct rule_machine {
    const struct unwind_cursor *callee;
    uint64_t caller[REGISTER_COUNT];
    uint64_t cfa;
    uint64_t interrupted_pc; /* or 0 */
    uint64_t values[MOST_VALUES];
    size_t depth;
};

static bool load(const struct unwind_cursor *cursor, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - cursor->stack_start;
    if (offset > cursor->stack_size || cursor->stack_size - offset < sizeof *value)
        return false;
    memcpy(value, cursor->stack + offset, sizeof *value);
    return true;
}

static bool push(struct rule_machine *machine, uint64_t value)
{
    if (machine->depth == MOST_VALUES)
        return false;
    machine->values[machine->depth++] = value;
    return true;
}

static bool pop(struct rule_machine *machine, uint64_t *value)
{
    if (!machine->depth)
        return false;
    *value = machine->values[--machine->depth];
    return true;
}

/* An expression may leave values below its result, such as the CFA that it began with. */
static bool pop_result(struct rule_machine *machine, uint64_t *value)
{
    bool has_result = pop(machine, value);
    machine->depth = 0;
    return has_result;
}

static uint64_t combine(enum rule_operation operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case STEP_ADD:
        return left + right;
    case STEP_SUBTRACT:
        return left - right;
    case STEP_MULTIPLY:
        return left * right;
    case STEP_AND:
        return left & right;
    case STEP_SHIFT_LEFT:
        return right < 64 ? left << right : 0;
    default:
        return (int64_t)left >= (int64_t)right;
    }
}

/*
 * In an epilogue, CFI still points to where a register was saved before it was popped. That is
 * below the copy, and the register already has the caller's value.
 */
static bool restore(struct rule_machine *machine, unsigned reg, uint64_t address)
{
    return load(machine->callee, address, &machine->caller[reg]) || reg != REGISTER_RETURN;
}

static bool take_step(struct rule_machine *machine, const struct rule_step *step)
{
    uint64_t number = (uint64_t)step->number, left, right;
    if (step->reg >= REGISTER_COUNT)
        return false;
    switch (step->operation) {
    case STEP_REGISTER:
        return push(machine, machine->callee->registers[step->reg] + number);
    case STEP_NUMBER:
        return push(machine, number);
    case STEP_CFA:
        return push(machine, machine->cfa);
    case STEP_LOAD:
        return pop(machine, &left) && load(machine->callee, left, &right) && push(machine, right);
    case STEP_SET_CFA:
        if (!pop_result(machine, &machine->cfa))
            return false;
        machine->caller[REGISTER_SP] = machine->cfa;
        return true;
    case STEP_SET_REGISTER:
        return pop_result(machine, &machine->caller[step->reg]);
    case STEP_RESTORE:
        return restore(machine, step->reg, machine->cfa + number);
    case STEP_RESTORE_FROM:
        return pop_result(machine, &left) && restore(machine, step->reg, left);
    case STEP_RESTORE_PC:
        return load(machine->callee, machine->cfa + number, &machine->interrupted_pc);
    default:
        return pop(machine, &right) && pop(machine, &left) &&
               push(machine, combine(step->operation, left, right));
    }
}

bool unwind_step(struct unwind_cursor *cursor, const struct rule_step *steps, size_t count)
{
    struct rule_machine machine = {.callee = cursor};
    memcpy(machine.caller, cursor->registers, sizeof machine.caller);
    for (size_t i = 0; i < count; i++)
        if (!take_step(&machine, &steps[i]))
            return false;
    uint64_t pc = machine.caller[REGISTER_RETURN] & CODE_ADDRESS_MASK;
    if (machine.interrupted_pc)
        pc = machine.interrupted_pc;
    uint64_t sp = machine.caller[REGISTER_SP];
    /* A stack grows down. On arm64 a leaf may have no frame at all. */
    uint64_t callee_sp = cursor->registers[REGISTER_SP];
    if (sp < callee_sp || (sp == callee_sp && pc == cursor->pc))
        return false;
    memcpy(cursor->registers, machine.caller, sizeof cursor->registers);
    cursor->pc = pc;
    return true;
}
