/* The calls of regions in a run's first threads, thinned out to what a screen can show. */
#pragma once

#include "analysis/summary.h"
#include "base/json_writer.h"

/* Reads the trace again, and writes JSON for page/run.js. */
int html_lanes(struct json_writer *json, const char *key, const struct summary *summary,
               struct trace_progress progress);
