/* Brings one plugin to the point where counters can be added. */
#pragma once

#include "agent/plan.h"
#include "sampler/channel.h"

/* Sets `is_running`, or reports why not. */
void resident_start(struct resident *resident, struct channel *channel, struct activity *activity);

/* Reports fail_message() as a loss; before the command's main, also as a refusal. */
void resident_report_failure(const struct resident *resident, struct channel *channel);

bool resident_is_per_thread(const struct resident *resident);
/* Whether its samples are collected only at the end of the process. */
bool resident_is_postponed(const struct resident *resident);
