/* What `run --live` prints on stderr: one line, redrawn on a terminal and repeated in a log. */
#pragma once

#include "model/job_part.h"
#include "record/options.h"

void live_line_show(double seconds, const struct live_value *values, size_t count);
void live_line_clear(void);
/* Says on each line whose values they are. */
void live_line_name_rank(const struct job_part *part);
