/* Makes the rules of rule.h. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "helpers/symbols/rule.h"

/* Returns false if `cfi`, which may be NULL, has nothing on `address`. */
bool cfi_rule(Dwarf_CFI *cfi, uint64_t address, struct frame_rule *rule);

/* For code without CFI that has pushed `pushed` bytes since its call, and saved no register. */
void cfi_rule_of_stub(int32_t pushed, struct frame_rule *rule);
/* The frame pointer leads to the caller's and the return address, this far below the CFA. */
void cfi_rule_of_frame_record(int32_t depth, struct frame_rule *rule);
/* As that, with the two at the top of the frame, where x86-64 and JITs have them. */
void cfi_rule_of_frame_pointer(struct frame_rule *rule);
/* A signal frame with all registers in DWARF's order and then the pc, at `offset` above sp. */
void cfi_rule_of_saved_registers(int32_t offset, struct frame_rule *rule);
