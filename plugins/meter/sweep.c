#include "sweep.h"

#include <sys/param.h>

#include <metrihost/helpers.h>

#include "catalog.h"
#include "verdict.h"

/* Channels are read in turn, before the run and after it, so each covers a sweep's time more. */
static uint64_t overhang_ns;

void sweep_tick(bool (*is_due)(const struct channel *channel))
{
    catalog_for_each (channel) {
        channel->fresh = channel->restarted = false;
        if (channel->active && (!is_due || is_due(channel)))
            channel_update(channel);
    }
}

void sweep_counter(int32_t id)
{
    catalog_for_each (channel) {
        if (catalog_counter_needs(id, channel)) {
            channel->fresh = false;
            channel_update(channel);
        }
    }
}

static bool lacks_reading(const struct channel *channel)
{
    return channel->active && channel_is_energy(channel) && !channel->fresh;
}

static bool any_lacks_reading(void)
{
    catalog_for_each (channel)
        if (lacks_reading(channel))
            return true;
    return false;
}

/* The wait for one channel must not be billed to the others: at the start, all are read again. */
static void sweep_patiently(bool at_start)
{
    uint64_t begin_ns = metrihost_clock_ns(CLOCK_MONOTONIC);
    sweep_tick(NULL);
    overhang_ns = MAX(at_start ? 0 : overhang_ns, metrihost_clock_ns(CLOCK_MONOTONIC) - begin_ns);
    for (unsigned attempt = 1; any_lacks_reading() && channel_wait_to_retry(attempt); attempt++)
        catalog_for_each (channel)
            if (at_start ? channel->active : lacks_reading(channel))
                channel_update(channel);
}

void sweep_first(void)
{
    catalog_report_caveats();
    sweep_patiently(true);
    verdict_on_start();
    catalog_for_each (channel) {
        if (channel_is_energy(channel)) {
            channel->value = channel->counter.used_uj = 0;
            channel->microjoules = 0;
        }
    }
}

void sweep_last(void)
{
    sweep_patiently(false);
    verdict_on_run(overhang_ns);
}
