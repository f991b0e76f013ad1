#include "helpers/symbols/arm64_code.h"

#if defined(__aarch64__)

#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <ucontext.h>

#include "helpers/symbols/cfi.h"

enum { INSTRUCTION_SIZE = 4, LONGEST_PROLOGUE = 4096 };

/* An instruction with its operands masked out. */
struct opcode {
    uint32_t mask;
    uint32_t bits;
};

static const struct opcode MOV_X8_SIGRETURN = {0xffffffff, 0xd2801168};
static const struct opcode SVC_0 = {0xffffffff, 0xd4000001};
static const struct opcode SUB_SP = {0xff8003ff, 0xd10003ff};    /* sub sp, sp, #n */
static const struct opcode PUSH_PAIR = {0xffc003e0, 0xa98003e0}; /* stp xa, xb, [sp, #-n]! */
static const struct opcode SET_FP = {0xff8003ff, 0x910003fd};    /* add x29, sp, #n, or mov */
static const struct opcode BL = {0xfc000000, 0x94000000};
static const struct opcode BLR = {0xfffffc1f, 0xd63f0000};

/* The kernel's struct rt_sigframe, to which sp points when a handler begins and returns. */
struct signal_frame {
    siginfo_t info;
    ucontext_t context;
};

static bool is(uint32_t instruction, struct opcode opcode)
{
    return (instruction & opcode.mask) == opcode.bits;
}

/* 0, which is no instruction, outside the file. */
static uint32_t instruction_at(Elf *elf, uint64_t offset)
{
    size_t size;
    const char *bytes = elf_rawfile(elf, &size);
    uint32_t instruction = 0;
    if (bytes && offset < size && size - offset >= sizeof instruction)
        memcpy(&instruction, bytes + offset, sizeof instruction);
    return instruction;
}

static bool is_sigreturn(Elf *elf, uint64_t offset)
{
    return is(instruction_at(elf, offset), MOV_X8_SIGRETURN) &&
           is(instruction_at(elf, offset + INSTRUCTION_SIZE), SVC_0);
}

bool arm64_rule_of_sigreturn(Elf *elf, uint64_t offset, struct frame_rule *rule)
{
    /* A caller is asked for by the byte before its return address. */
    uint64_t next = (offset + 1) / INSTRUCTION_SIZE * INSTRUCTION_SIZE;
    if (!is_sigreturn(elf, next) && !is_sigreturn(elf, offset - INSTRUCTION_SIZE))
        return false;
    cfi_rule_of_saved_registers(offsetof(struct signal_frame, context.uc_mcontext.regs), rule);
    return true;
}

/* Of add and sub: 12 bits, which may be shifted by 12. */
static int32_t immediate_of(uint32_t instruction)
{
    return (int32_t)((instruction >> 10 & 0xfff) << (instruction >> 22 & 1) * 12);
}

/* Of stp: 7 bits with a sign, in units of 8 bytes. */
static int32_t pair_offset_of(uint32_t instruction)
{
    return ((int32_t)(instruction >> 15 & 0x3f) - (int32_t)(instruction >> 15 & 0x40)) * 8;
}

/* A leaf need not set x29, and where x29 is set, only the prologue tells how large the frame is. */
bool arm64_rule_of_prologue(Elf *elf, uint64_t start, uint64_t offset, struct frame_rule *rule)
{
    int64_t pushed = 0;
    for (uint64_t at = start; at < offset; at += INSTRUCTION_SIZE) {
        uint32_t instruction = instruction_at(elf, at);
        if (is(instruction, SUB_SP))
            pushed += immediate_of(instruction);
        else if (is(instruction, PUSH_PAIR))
            pushed -= pair_offset_of(instruction);
        if (at - start == LONGEST_PROLOGUE || pushed > INT32_MAX || is(instruction, BL) ||
            is(instruction, BLR)) {
            rule->kind = RULE_NONE;
            return true;
        }
        if (is(instruction, SET_FP)) {
            cfi_rule_of_frame_record((int32_t)pushed - immediate_of(instruction), rule);
            return true;
        }
    }
    cfi_rule_of_stub((int32_t)pushed, rule);
    return true;
}

#else

bool arm64_rule_of_sigreturn(Elf *elf, uint64_t offset, struct frame_rule *rule)
{
    return false;
}

bool arm64_rule_of_prologue(Elf *elf, uint64_t start, uint64_t offset, struct frame_rule *rule)
{
    return false;
}

#endif
