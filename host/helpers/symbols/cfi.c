#include "helpers/symbols/cfi.h"

#include <dwarf.h>

#include "base/memory.h"

static bool add(struct frame_rule *rule, enum rule_operation operation, uint64_t reg, uint64_t bits)
{
    int64_t number = (int64_t)bits;
    if (rule->step_count == RULE_MOST_STEPS || reg >= REGISTER_COUNT || number != (int32_t)number)
        return false;
    rule->steps[rule->step_count++] =
        (struct rule_step){.operation = operation, .reg = (uint16_t)reg, .number = (int32_t)number};
    return true;
}

/* Those that compilers, linkers and OpenSSL's assembly use in CFI. */
static bool add_operation(struct frame_rule *rule, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_breg0 ... DW_OP_breg31:
        return add(rule, STEP_REGISTER, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return add(rule, STEP_REGISTER, op->number, op->number2);
    case DW_OP_regx:
        return add(rule, STEP_REGISTER, op->number, 0);
    case DW_OP_lit0 ... DW_OP_lit31:
        return add(rule, STEP_NUMBER, 0, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return add(rule, STEP_NUMBER, 0, op->number);
    case DW_OP_call_frame_cfa:
        return add(rule, STEP_CFA, 0, 0);
    case DW_OP_deref:
        return add(rule, STEP_LOAD, 0, 0);
    case DW_OP_plus_uconst:
        return add(rule, STEP_NUMBER, 0, op->number) && add(rule, STEP_ADD, 0, 0);
    case DW_OP_plus:
        return add(rule, STEP_ADD, 0, 0);
    case DW_OP_minus:
        return add(rule, STEP_SUBTRACT, 0, 0);
    case DW_OP_mul:
        return add(rule, STEP_MULTIPLY, 0, 0);
    case DW_OP_and:
        return add(rule, STEP_AND, 0, 0);
    case DW_OP_shl:
        return add(rule, STEP_SHIFT_LEFT, 0, 0);
    case DW_OP_ge:
        return add(rule, STEP_AT_LEAST, 0, 0);
    default:
        return op->atom == DW_OP_stack_value;
    }
}

static bool add_expression(struct frame_rule *rule, const Dwarf_Op *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!add_operation(rule, &ops[i]))
            return false;
    return true;
}

/* `ops` give where the register is saved, or else its value. */
static bool add_register(struct frame_rule *rule, unsigned reg, const Dwarf_Op *ops, size_t count)
{
    if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
        return add(rule, STEP_RESTORE, reg, ops[1].number);
    uint8_t last = ops[count - 1].atom;
    bool is_value = last == DW_OP_stack_value || last == DW_OP_regx;
    return add_expression(rule, ops, count) &&
           add(rule, is_value ? STEP_SET_REGISTER : STEP_RESTORE_FROM, reg, 0);
}

static enum rule_kind translate(Dwarf_Frame *frame, struct frame_rule *rule)
{
    bool is_signal;
    Dwarf_Op *ops, room[3];
    size_t count;
    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != REGISTER_RETURN ||
        dwarf_frame_cfa(frame, &ops, &count) != 0 || !add_expression(rule, ops, count) ||
        !add(rule, STEP_SET_CFA, 0, 0))
        return RULE_NONE;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++) {
        if (dwarf_frame_register(frame, (int)reg, room, &ops, &count) != 0)
            return RULE_NONE;
        bool is_undefined = count == 0 && ops;
        if (is_undefined && reg == REGISTER_RETURN)
            return RULE_OUTERMOST;
        /* libdw also calls rbx undefined where the CFI is silent, though it keeps its value. */
        if (count && !add_register(rule, reg, ops, count))
            return RULE_NONE;
    }
    return is_signal ? RULE_SIGNAL : RULE_CALL;
}

bool cfi_rule(Dwarf_CFI *cfi, uint64_t address, struct frame_rule *rule)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    rule->step_count = 0;
    rule->kind = translate(frame, rule);
    return true;
}

static void begin_call(struct frame_rule *rule, unsigned cfa_register, int32_t cfa_offset)
{
    *rule = (struct frame_rule){.kind = RULE_CALL};
    add(rule, STEP_REGISTER, cfa_register, (uint64_t)cfa_offset);
    add(rule, STEP_SET_CFA, 0, 0);
}

void cfi_rule_of_stub(int32_t pushed, struct frame_rule *rule)
{
#if defined(__aarch64__)
    begin_call(rule, REGISTER_SP, pushed);
#else
    begin_call(rule, REGISTER_SP, pushed + 8);
    add(rule, STEP_RESTORE, REGISTER_RETURN, (uint64_t)-8);
#endif
}

void cfi_rule_of_frame_record(int32_t depth, struct frame_rule *rule)
{
    begin_call(rule, REGISTER_FP, depth);
    add(rule, STEP_RESTORE, REGISTER_FP, -(uint64_t)depth);
    add(rule, STEP_RESTORE, REGISTER_RETURN, 8 - (uint64_t)depth);
}

void cfi_rule_of_frame_pointer(struct frame_rule *rule)
{
    cfi_rule_of_frame_record(16, rule);
}

void cfi_rule_of_saved_registers(int32_t offset, struct frame_rule *rule)
{
    begin_call(rule, REGISTER_SP, offset);
    rule->kind = RULE_SIGNAL;
    for (uint64_t reg = 0; reg < REGISTER_COUNT; reg++)
        add(rule, STEP_RESTORE, reg, 8 * reg);
    add(rule, STEP_RESTORE_PC, 0, UINT64_C(8) * REGISTER_COUNT);
}
