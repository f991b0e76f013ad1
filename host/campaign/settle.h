/* The waits before a measurement: the cool-down, and then for a cool and a quiet machine. */
#pragma once

#include "campaign/runner.h"

/* Whether this machine can tell what the plan waits for. */
int settle_check(const struct runner *runner);

/* Fails with -ETIMEDOUT at the plan's wait-limit. */
int settle_wait(struct runner *runner);
