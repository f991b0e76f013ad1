#include "verdict.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "catalog.h"

/* In a run of under this many times the doubt about its ends, a figure can be off by over 1%. */
enum { SHORT_RUN = 100 };
/* A level's failures are mere missed samples up to this time, or a tenth of the run. */
static const uint64_t BRIEF_FAILURE_NS = 250 * MILLISECOND_NS;

static uint64_t milliseconds(uint64_t ns)
{
    return (ns + MILLISECOND_NS / 2) / MILLISECOND_NS;
}

struct words {
    char text[NAME_SIZE];
};

static struct words describe_garbage(const struct channel *channel)
{
    struct words words;
    double value = channel->garbage;
    for (int exponent = channel->quantity->exponent; exponent; exponent += exponent < 0 ? 1 : -1)
        value *= exponent < 0 ? 0.1 : 10;
    snprintf(words.text, sizeof words.text, "it gave implausible readings, such as %.0f %s", value,
             channel_is_energy(channel) ? "W" : channel->quantity->unit);
    return words;
}

static struct words describe_failure(const struct channel *channel)
{
    if (channel->last_error == -ERANGE)
        return describe_garbage(channel);
    struct words words;
    const char *text = strerror(-channel->last_error);
    if (!channel->last_error || channel->last_error == -ETIMEDOUT)
        text = "the device did not answer in time";
    else if (channel->access->explain)
        text = channel->access->explain(channel);
    else if (channel->last_error == -EINVAL)
        text = "it gave no number";
    snprintf(words.text, sizeof words.text, "%s", text);
    return words;
}

void verdict_on_start(void)
{
    catalog_for_each (channel)
        if (channel->active && channel->quantity->shape == SHAPE_COUNTER && !channel->started)
            catalog_mark(channel, METRIHOST_MARK_PARTIAL, "it could not be read at the start");
}

static void mark_if_short(const struct channel *channel, uint64_t update_ns, uint64_t overhang_ns)
{
    uint64_t doubt_ns = update_ns + overhang_ns;
    if (channel->last_ns - channel->first_ns < SHORT_RUN * doubt_ns)
        catalog_mark(channel, METRIHOST_MARK_ESTIMATE,
                     "off by up to the energy of %" PRIu64 " ms, over 1%% of the run, as the "
                     "counter advances every %" PRIu64 " ms",
                     milliseconds(doubt_ns), milliseconds(update_ns));
}

static void judge_counter(struct channel *channel, uint64_t overhang_ns)
{
    const struct pace *pace = &channel->pace;
    uint64_t stated_ns = channel->quantity->update_ns;
    bool is_brief = channel->last_ns - channel->first_ns < 2 * (stated_ns ?: SECOND_NS);
    if (channel->value == 0)
        channel_invalidate(channel, "unavailable: the counter never moved, %s",
                           is_brief ? "perhaps because the run was too short"
                                    : "as with a device that is off or virtual");
    else if (stated_ns && (channel->may_rest || pace_fits(pace, stated_ns)))
        mark_if_short(channel, stated_ns, overhang_ns);
    else if (pace->moves > 1)
        mark_if_short(channel, pace->wait_ns, overhang_ns);
    else if (stated_ns)
        catalog_mark(channel, METRIHOST_MARK_ESTIMATE,
                     "the counter moved only once, and that step may cover more than the run");
    else
        channel_invalidate(channel, "the counter moved only once, in a step that covers an "
                                    "unknown time; make the run longer");
}

/* A line from the reading before a failure to the one after it stands for the time between. */
static void judge_integral(struct channel *channel)
{
    if (channel->failed_ns > (channel->last_ns - channel->first_ns) / 2)
        channel_invalidate(channel, "its power is unknown for most of the run: %s",
                           describe_failure(channel).text);
    else if (channel->value == 0 && !channel->may_rest)
        channel_invalidate(channel, "unavailable: the sensor always read 0 W");
    else if (channel->garbage)
        catalog_warn("%s: %s; they are left out", channel->name, describe_garbage(channel).text);
}

static void judge_level(const struct channel *channel)
{
    if (channel->garbage)
        catalog_mark(channel, METRIHOST_MARK_PARTIAL, "%s; they are left out",
                     describe_garbage(channel).text);
    else if (channel->failed_ns > BRIEF_FAILURE_NS &&
             channel->failed_ns > (channel->last_ns - channel->first_ns) / 10)
        catalog_mark(channel, METRIHOST_MARK_PARTIAL, "it could not be read for %" PRIu64 " ms: %s",
                     milliseconds(channel->failed_ns), describe_failure(channel).text);
}

static void judge(struct channel *channel, uint64_t overhang_ns)
{
    if (channel->error)
        catalog_mark(channel, METRIHOST_MARK_PARTIAL,
                     "it could not be read from %" PRIu64 " ms to the end: %s",
                     milliseconds(channel->last_ns - channel->first_ns),
                     describe_failure(channel).text);
    if (channel_is_energy(channel) ? channel->last_ns == channel->first_ns : !channel->started)
        channel_invalidate(channel, "it could not be read during the run: %s",
                           describe_failure(channel).text);
    else if (channel->quantity->shape == SHAPE_COUNTER)
        judge_counter(channel, overhang_ns);
    else if (channel->quantity->shape == SHAPE_INTEGRAL)
        judge_integral(channel);
    else
        judge_level(channel);
    if (channel->may_be_dead && channel->value == 0)
        channel->share = SHARE_APART;
}

void verdict_on_run(uint64_t overhang_ns)
{
    catalog_for_each (channel)
        if (channel->active)
            judge(channel, overhang_ns);
    catalog_report_faults();
}
