/* Marks the active channels for what their readings have shown. Call on the host's thread. */
#ifndef METER_VERDICT_H
#define METER_VERDICT_H

#include <stdint.h>

/* After the first readings of a sweep. */
void verdict_on_start(void);
/* After the last. Each channel covers up to `overhang_ns` more than the run. */
void verdict_on_run(uint64_t overhang_ns);

#endif
