/* How far the one conversion of this process has come, and whether the user wants it to stop. */
#pragma once

#include <stdint.h>

enum conversion_stage {
    STAGE_READING,
    STAGE_EVENTS,
    STAGE_DEFINITIONS,
    STAGE_SYNCING,
    STAGE_COUNT,
};

/* Work is counted in records. A file, or the definitions of a location, take about this many. */
enum { WORK_OF_A_FILE = 1000 };

void conversion_begin(void);
void conversion_enter(enum conversion_stage stage, uint64_t work);
/* Fails with -EINTR as wait_check does. Cheap enough to call for each record. */
int conversion_advance(uint64_t work);
void conversion_end(void);
