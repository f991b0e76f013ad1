/* The tables of a plugin whose channels the host reads on its own ticks. */
#ifndef METER_POLLED_H
#define METER_POLLED_H

#include "catalog.h"

/* The plugin adds `initialize`, which calls catalog_initialize. */
SCOREP_Metric_Plugin_Info polled_info(void);

/* For recorder_info too. The plugin may add a least period. max_period_ns shrinks as counters are
 * added. */
struct metrihost_extension *polled_extension(void);

#endif
