/* The whole machine, for -a. */
#pragma once

#include "usage.h"

enum {
    MACHINE_QUANTITIES =
        SPAN(CPU_TIME, SWITCHES) | ONLY(DISK_READ) | ONLY(DISK_WRITTEN) | ONLY(RESIDENT),
};

/* Counts start from 0 at the first reading, and never fall. */
struct usage machine_read(quantity_set wanted);
void machine_close(void);
