#include "channel.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <metrihost/helpers.h>

static const int64_t SHORTEST_SUSPEND_NS = 10 * MILLISECOND_NS;
/* For power that is integrated, and for a counter whose pace only the readings can show. */
static const uint64_t CLOSE_PERIOD_NS = 100 * MILLISECOND_NS;
static const uint64_t LONGEST_INTEGRAL_GAP_NS = 5 * SECOND_NS;

struct channel *channel_new(size_t size, const struct access *access,
                            const struct quantity *quantity, const char *name)
{
    struct channel *channel = calloc(1, size);
    if (!channel)
        return NULL;
    snprintf(channel->name, sizeof channel->name, "%s", name);
    channel->access = access;
    channel->quantity = quantity;
    channel->counter.most_watts = MOST_PACKAGE_WATTS;
    return channel;
}

void channel_free(struct channel *channel)
{
    if (channel && channel->access->close)
        channel->access->close(channel);
    free(channel);
}

bool channel_probe(struct channel *channel)
{
    if (!channel->probed && channel->access->open(channel) != 0)
        snprintf(channel->why_not, sizeof channel->why_not, "%s", metrihost_explain());
    channel->probed = true;
    return !channel->why_not[0];
}

void channel_refuse(struct channel *channel, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(channel->why_not, sizeof channel->why_not, format, arguments);
    va_end(arguments);
    channel->probed = true;
}

bool channel_wait_to_retry(unsigned attempt)
{
    if (attempt > 10)
        return false;
    usleep(50U << attempt);
    return true;
}

static bool may_pass(int error)
{
    return error == -EIO || error == -EINVAL || error == -EAGAIN || error == -EBUSY ||
           error == -EINTR;
}

int channel_read_patiently(struct channel *channel, int64_t *reading)
{
    int error;
    unsigned attempt = 0;
    do
        error = channel->access->read(channel, reading);
    while (may_pass(error) && channel_wait_to_retry(++attempt));
    return error;
}

void channel_invalidate(struct channel *channel, const char *format, ...)
{
    if (channel->invalid)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(channel->fault, sizeof channel->fault, format, arguments);
    va_end(arguments);
    channel->invalid = true;
}

static void explain_fault(struct channel *channel, enum counter_fault fault, uint64_t from_uj,
                          uint64_t to_uj, uint64_t nanoseconds)
{
    char step[100];
    snprintf(step, sizeof step, "from %" PRIu64 " to %" PRIu64 " uJ within %" PRIu64 " ms", from_uj,
             to_uj, nanoseconds / MILLISECOND_NS + 1);
    if (fault == COUNTER_RESET)
        channel_invalidate(channel, "the counter was reset: it fell %s, too far for a wrap", step);
    else if (fault == COUNTER_FELL)
        channel_invalidate(
            channel, "a gap: the counter fell %s, by a reset or by a wrap at an unknown range",
            step);
    else if (fault == COUNTER_IMPLAUSIBLE)
        channel_invalidate(channel, "implausible power, over %" PRIu64 " W: the counter rose %s",
                           channel->counter.most_watts, step);
    else
        channel_invalidate(channel, "a gap of %" PRIu64 " ms between readings could hide a wrap",
                           nanoseconds / MILLISECOND_NS);
}

static void count(struct channel *channel, uint64_t reading_uj, struct span when)
{
    struct counter *counter = &channel->counter;
    uint64_t from_uj = counter->reading_uj, since_ns = counter->read_ns;
    pace_note(&channel->pace, reading_uj != from_uj, when);
    enum counter_fault fault = counter_step(counter, reading_uj, when);
    if (fault) {
        explain_fault(channel, fault, from_uj, reading_uj, when.after_ns - since_ns);
        channel->restarted = true;
    }
    channel->value = counter->used_uj;
}

static void integrate(struct channel *channel, double microwatts, struct span when)
{
    uint64_t nanoseconds = channel->started ? when.after_ns - channel->last_ns : 0;
    if (nanoseconds > LONGEST_INTEGRAL_GAP_NS)
        channel_invalidate(channel, "a gap of %" PRIu64 " s between readings of power",
                           nanoseconds / SECOND_NS);
    channel->microjoules += (channel->microwatts + microwatts) / 2 * nanoseconds / SECOND_NS;
    channel->microwatts = microwatts;
    channel->value = channel->microjoules;
}

/* Only CLOCK_BOOTTIME runs through a suspend. It was read within `when`, which bounds its lead. */
static void watch_for_suspend(struct channel *channel, uint64_t boot_ns, struct span when)
{
    if (!channel->started)
        channel->asleep_ns = boot_ns - when.before_ns;
    else if ((int64_t)(boot_ns - when.after_ns) - channel->asleep_ns > SHORTEST_SUSPEND_NS)
        channel_invalidate(channel, "the machine was suspended, which may reset the counter");
}

static bool read_energy(struct channel *channel, int64_t *reading)
{
    return channel->access->read(channel, reading) == 0 && *reading >= 0;
}

static bool update_energy(struct channel *channel)
{
    int64_t reading;
    struct span when = {.before_ns = metrihost_clock_ns(CLOCK_MONOTONIC)};
    if (!read_energy(channel, &reading))
        return false;
    uint64_t boot_ns = metrihost_clock_ns(CLOCK_BOOTTIME);
    when.after_ns = metrihost_clock_ns(CLOCK_MONOTONIC);
    watch_for_suspend(channel, boot_ns, when);

    if (channel->quantity->shape == SHAPE_INTEGRAL) {
        integrate(channel, reading, when);
    } else {
        /* One garbled read must not cost the run its figure: a fault has to show twice. */
        if (counter_check(&channel->counter, reading, when) && !read_energy(channel, &reading))
            return false;
        count(channel, reading, when);
    }
    if (!channel->started)
        channel->first_ns = when.after_ns;
    channel->last_ns = when.after_ns;
    return true;
}

void channel_update(struct channel *channel)
{
    if (channel_is_energy(channel) ? update_energy(channel)
                                   : channel->access->read(channel, &channel->value) == 0)
        channel->fresh = channel->started = true;
}

bool channel_is_energy(const struct channel *channel)
{
    return channel->quantity->shape != SHAPE_LEVEL;
}

uint64_t channel_period_ns(const struct channel *channel)
{
    if (!channel_is_energy(channel))
        return UINT64_MAX;
    return channel->quantity->update_ns ? counter_period_ns(&channel->counter) : CLOSE_PERIOD_NS;
}
