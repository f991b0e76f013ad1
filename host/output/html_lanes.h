/* The calls of regions in a run's first threads, thinned out to what a screen can show. */
#pragma once

#include <stdio.h>

#include "analysis/summary.h"

/* Reads the trace again, and writes JSON for page/run.js. */
int html_lanes(FILE *out, const struct summary *summary, struct trace_progress progress);
