/*
 * Adds series to a stored run. Its files of records stay as they are: new ones go beside them, and
 * the definitions are written again. The first are kept, as recorded.otf2 and recorded.def.
 */
#pragma once

#include "../plugins/meter/track.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/metric.h"
#include "model/quality.h"

#define IMPORT_SOURCE "import"
/* What the total of the recording is called, once another has taken its place. */
#define RECORDED_ENERGY "recorded-energy"

/* Of the host, in doubles that need no scaling. Its texts belong to someone else. */
struct added_series {
    struct metric metric;
    struct quality quality;
    ARRAY(struct track_point) points;
};

/* All that the run is to have beyond its recording; an earlier amendment is dropped. */
struct amendment {
    ARRAY(struct added_series) series;
    const char *energy_from; /* as FACT_ENERGY_FROM; NULL leaves the recording's total */
    struct strings in_total; /* with that: which of the recording's domains count */
};

int amend_run(const char *folder, const struct amendment *amendment);
