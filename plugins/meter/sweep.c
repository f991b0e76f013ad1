#include "sweep.h"

#include <inttypes.h>
#include <sys/param.h>

#include <metrihost/helpers.h>

#include "catalog.h"

/* In a run of under this many times the doubt about its ends, a figure can be off by over 1%. */
enum { SHORT_RUN = 100 };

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

static uint64_t milliseconds(uint64_t ns)
{
    return (ns + MILLISECOND_NS / 2) / MILLISECOND_NS;
}

static void mark_if_short(const struct channel *channel, uint64_t update_ns)
{
    uint64_t doubt_ns = update_ns + overhang_ns;
    if (channel->last_ns - channel->first_ns < SHORT_RUN * doubt_ns)
        catalog_mark(channel, METRIHOST_MARK_ESTIMATE,
                     "off by up to the energy of %" PRIu64 " ms, over 1%% of the run, as the "
                     "counter advances every %" PRIu64 " ms",
                     milliseconds(doubt_ns), milliseconds(update_ns));
}

static void judge_counter(struct channel *channel)
{
    const struct pace *pace = &channel->pace;
    uint64_t stated_ns = channel->quantity->update_ns;
    bool is_brief = channel->last_ns - channel->first_ns < 2 * (stated_ns ?: SECOND_NS);
    if (channel->value == 0)
        channel_invalidate(channel, "unavailable: the counter never moved, %s",
                           is_brief ? "perhaps because the run was too short"
                                    : "as with a device that is off or virtual");
    else if (stated_ns && (channel->may_rest || pace_fits(pace, stated_ns)))
        mark_if_short(channel, stated_ns);
    else if (pace->moves > 1)
        mark_if_short(channel, pace->wait_ns);
    else if (stated_ns)
        catalog_mark(channel, METRIHOST_MARK_ESTIMATE,
                     "the counter moved only once, and that step may cover more than the run");
    else
        channel_invalidate(channel, "the counter moved only once, in a step that covers an "
                                    "unknown time; make the run longer");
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
