/* Brings one plugin to the point where counters can be added. */
#pragma once

#include "agent/plan.h"
#include "sampler/channel.h"

/* Sets `is_running`, or reports the loss on `channel`. */
void resident_start(struct resident *resident, struct channel *channel, struct activity *activity);
