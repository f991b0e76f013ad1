/* Unwinding rules from arm64's instructions, as its vDSO has no CFI. Other CPUs have none. */
#pragma once

#include <libelf.h>
#include <stdbool.h>

#include "helpers/symbols/rule.h"

/* All positions are offsets in the file. Returns false unless a signal handler returns there. */
bool arm64_rule_of_sigreturn(Elf *elf, uint64_t offset, struct frame_rule *rule);

/* For `offset` in the function that begins at `start`. */
bool arm64_rule_of_prologue(Elf *elf, uint64_t start, uint64_t offset, struct frame_rule *rule);
