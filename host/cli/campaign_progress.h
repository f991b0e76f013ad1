/* A campaign's progress on standard error: a bar on a terminal, and a line a step in a log. */
#pragma once

#include "campaign/engine.h"
#include "cli/campaigns.h"

struct campaign_progress {
    bool quiet, as_bar, shown;
    size_t done, total;
    struct strings waits_told;
};

struct campaign_progress campaign_progress_begin(const struct plan *plan, size_t done,
                                                 const struct campaigns_options *options);
/* Fits engine_options.watch. */
void campaign_progress_show(void *progress, const struct step *step);
void campaign_progress_end(struct campaign_progress *progress);
