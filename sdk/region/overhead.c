#include <metrihost/region.h>
#include <sys/param.h>

#include "common/clock.h"
#include "paths.h"

static uint64_t time_pairs(const char *name, uint64_t pairs)
{
    uint64_t start = clock_now();
    for (uint64_t i = 0; i < pairs; i++) {
        metrihost_begin(name);
        metrihost_end(name);
    }
    return (clock_now() - start) / pairs;
}

void overhead_record(struct caller *caller)
{
    static const char name[] = "metrihost::cost";
    struct path *path = paths_by_text(caller, name, sizeof name - 1, CALL_REGION);
    if (path == &caller->unknown)
        return;
    path->is_left_out = false;
    path->next_traced = UINT64_MAX;
    /* The TSC's rate is not known yet. A clock that stands still costs the same. */
    caller->clock.window = caller->clock.has_tsc ? UINT64_MAX : 0;
    uint64_t best = UINT64_MAX;
    for (int round = 0; round < 3; round++) {
        uint64_t ns = time_pairs(name, caller->read_count ? 1 : 64);
        best = MIN(best, ns);
    }
    caller->clock.window = 0;
    if (path->totals.calls) /* none while regions are disabled */
        channel_number_fact(&caller->channel, FACT_REGIONS_PAIR_NS, best);
    path->totals = (struct call_totals){0};
    path->is_left_out = true;
}
