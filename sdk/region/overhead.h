#pragma once

#include "caller.h"

/* Times a begin and end, as the fact `regions.pair_ns`. The thread must have no open call. */
void overhead_record(struct caller *caller);
