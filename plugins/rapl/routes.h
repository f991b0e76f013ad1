/* The kernel's two ways to RAPL. */
#ifndef RAPL_ROUTES_H
#define RAPL_ROUTES_H

#include "zones.h"

void powercap_find_zones(struct zones *zones);
void pmu_find_zones(struct zones *zones);

/* Adds a channel to the catalog for each core that the `power_core` PMU counts. */
void pmu_add_cores(void);

/* From now on, psys opens only if it is seen to move. That takes too long for a run's start. */
void pmu_distrust_psys(bool distrust);

#endif
