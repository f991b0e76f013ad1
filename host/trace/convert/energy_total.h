#pragma once

#include "trace/convert/recording.h"

/*
 * Before a metric's name, the key of a fact whose value is its source: a rank uses that GPU, so it
 * counts towards the node's total, whatever the plugin that read it said.
 */
#define ENERGY_CLAIM_FACT "energy.claimed."

/* Adds the metric `energy`, the sum of the domains that count towards the total, if any do. */
int energy_total_add(struct recording *recording);
