/* The call tree that a thread has in its properties. */
#pragma once

#include "analysis/summary_builder.h"

/* Without `figures`, takes only the nodes, their kinds and how many calls are untraced. */
int stored_calls_read(struct summary_builder *builder, const struct trace_location *thread,
                      bool figures);
