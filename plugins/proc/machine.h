/* The whole machine, for -a. */
#pragma once

#include "usage.h"

enum {
    MACHINE_QUANTITIES =
        SPAN(CPU_TIME, SWITCHES) | ONLY(DISK_READ) | ONLY(DISK_WRITTEN) | ONLY(RESIDENT),
};

/* Counts are since boot. */
struct usage machine_read(quantity_set wanted);
void machine_close(void);
