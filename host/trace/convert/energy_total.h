#pragma once

#include "trace/convert/recording.h"

/* Adds the metric `energy`, the sum of the domains that count towards the total, if any do. */
int energy_total_add(struct recording *recording);
