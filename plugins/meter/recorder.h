/* The table of a plugin that reads its channels by itself, and keeps the samples for the host. */
#ifndef METER_RECORDER_H
#define METER_RECORDER_H

#include "catalog.h"

/* The plugin adds `initialize`, which calls recorder_initialize. */
SCOREP_Metric_Plugin_Info recorder_info(void);

/* Returns 0, or -1 if the option INTERVAL is bad. */
int32_t recorder_initialize(const struct provider *provider);
/* The table's `finalize`. False if a thread is still in a call to the hardware. */
bool recorder_finalize(void);

#endif
