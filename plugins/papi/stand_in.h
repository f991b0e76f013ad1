/* Keeps PAPI usable on a CPU that is newer than it, or than its libpfm4. */
#pragma once

#include <stdbool.h>

/* Valid once PAPI is initialised. */
bool stand_in_used(void);
/* The kernel's generic event that means the same as a preset, or NULL. */
const char *stand_in_for_preset(const char *preset);
