/* Makes the rules of rule.h. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "helpers/symbols/rule.h"

/* Returns false if `cfi`, which may be NULL, has nothing on `address`. */
bool cfi_rule(Dwarf_CFI *cfi, uint64_t address, struct frame_rule *rule);

/* For code without CFI. This one has pushed `pushed` bytes since its call, and saved no register.
 */
void cfi_rule_of_stub(int32_t pushed, struct frame_rule *rule);
void cfi_rule_of_frame_pointer(struct frame_rule *rule);
