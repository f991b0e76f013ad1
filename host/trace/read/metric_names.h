/* Which metrics of several runs are one, and names that tell the others apart. */
#pragma once

#include "trace/read/reader.h"

/* An unknown origin is like any. */
bool metric_origins_agree(const struct metric_origin *a, const struct metric_origin *b);

/* Whether their values add up. Their scales may differ. */
bool metrics_are_one(const struct metric *a, const struct metric *b);

/*
 * Sets each `name`. Of those with one stored name, one keeps it and the others become SOURCE:NAME,
 * as within a run. The result does not depend on their order. New names go into `texts`.
 */
void metric_names_assign(struct metric *const *metrics, size_t count, struct strings *texts);
