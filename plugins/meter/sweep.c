#include "sweep.h"

#include <inttypes.h>

#include "catalog.h"

/* A total over fewer updates of its counter than this can be off by more than a tenth. */
enum { FEWEST_UPDATES = 10 };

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
    sweep_tick(NULL);
    for (unsigned attempt = 1; any_lacks_reading() && channel_wait_to_retry(attempt); attempt++)
        catalog_for_each (channel)
            if (at_start ? channel->active : lacks_reading(channel))
                channel_update(channel);
    catalog_for_each (channel)
        if (lacks_reading(channel))
            catalog_mark(channel, METRIHOST_MARK_PARTIAL, "it could not be read at the %s",
                         at_start ? "start" : "end");
}

void sweep_first(void)
{
    catalog_report_caveats();
    sweep_patiently(true);
    catalog_for_each (channel) {
        if (channel_is_energy(channel)) {
            channel->value = channel->counter.used_uj = 0;
            channel->microjoules = 0;
        }
    }
}

static void judge_counter(struct channel *channel)
{
    uint64_t update_ns = channel->quantity->update_ns;
    bool brief = channel->last_ns - channel->first_ns < FEWEST_UPDATES * update_ns;
    if (channel->value == 0)
        channel_invalidate(channel, "unavailable: the counter never moved, %s",
                           brief ? "perhaps because the run was too short"
                                 : "as with a device that is off or virtual");
    else if (brief)
        catalog_mark(channel, METRIHOST_MARK_ESTIMATE,
                     "the run was short for a counter that advances every %" PRIu64 " ms",
                     update_ns / MILLISECOND_NS);
}

void sweep_last(void)
{
    sweep_patiently(false);
    catalog_for_each (channel) {
        if (!channel->active || !channel_is_energy(channel))
            continue;
        if (channel->last_ns == channel->first_ns)
            channel_invalidate(channel, "it could not be read during the run");
        else if (channel->quantity->shape == SHAPE_COUNTER)
            judge_counter(channel);
        if (channel->may_be_dead && channel->value == 0)
            channel->share = SHARE_APART;
    }
    catalog_report_faults();
}
