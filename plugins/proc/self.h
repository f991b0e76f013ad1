/* The calling process and the children that it has waited for: the plain Score-P contract. */
#pragma once

#include "usage.h"

enum { SELF_QUANTITIES = (ALL_COUNTS | ALL_LEVELS) & ~ONLY(PROCESSES) };

/* Counts since the process began. Keeps no descriptor: the program may close it, or fork. */
struct usage self_read(quantity_set wanted);
