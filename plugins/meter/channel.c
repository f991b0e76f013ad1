#include "channel.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include <metrihost/helpers.h>

static const int64_t SHORTEST_SUSPEND_NS = 10 * MILLISECOND_NS;
/* For power that is integrated, and for a counter whose pace only the readings can show. */
static const uint64_t CLOSE_PERIOD_NS = 100 * MILLISECOND_NS;
static const uint64_t LONGEST_INTEGRAL_GAP_NS = 5 * SECOND_NS;
/* Well within the 2.4 s of power samples that NVIDIA's driver keeps. */
static const uint64_t HISTORY_PERIOD_NS = 500 * MILLISECOND_NS;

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

static struct reading read_once(struct channel *channel)
{
    struct reading reading = {.when.before_ns = metrihost_clock_ns(CLOCK_MONOTONIC)};
    reading.error = channel->access->read(channel, &reading.value);
    reading.boot_ns = metrihost_clock_ns(CLOCK_BOOTTIME);
    reading.when.after_ns = metrihost_clock_ns(CLOCK_MONOTONIC);
    if (!reading.error && reading.value < 0 && channel_is_energy(channel))
        reading.error = -EINVAL;
    return reading;
}

struct reading channel_measure(struct channel *channel)
{
    struct reading reading = read_once(channel);
    /* One garbled read must not cost the run its figure: a fault has to show twice. */
    if (!reading.error && channel->quantity->shape == SHAPE_COUNTER &&
        counter_check(&channel->counter, reading.value, reading.when))
        return read_once(channel);
    return reading;
}

struct reading channel_measure_patiently(struct channel *channel)
{
    enum { LEVEL_ATTEMPTS = 5 }; /* 3 ms: no total rests on a level's one reading */
    for (unsigned attempt = 1;; attempt++) {
        struct reading reading = channel_measure(channel);
        if (!may_pass(reading.error) || (!channel_is_energy(channel) && attempt > LEVEL_ATTEMPTS) ||
            !channel_wait_to_retry(attempt))
            return reading;
    }
}

int channel_prove(struct channel *channel)
{
    channel->proof = channel_measure_patiently(channel);
    return channel->proof.error;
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

/* A counter's steps are for counter_check to judge. */
static bool is_plausible(const struct channel *channel, int64_t value)
{
    const struct quantity *quantity = channel->quantity;
    if (quantity->shape == SHAPE_INTEGRAL || quantity->is_power)
        return imaxabs(value / 1000000) <= (int64_t)channel->counter.most_watts;
    return quantity->lowest == quantity->highest ||
           (value >= quantity->lowest && value <= quantity->highest);
}

static void note_outcome(struct channel *channel, int error, uint64_t now_ns)
{
    if (error && !channel->error)
        channel->failing_since_ns = now_ns;
    if (!error && channel->error && now_ns > channel->failing_since_ns)
        channel->failed_ns += now_ns - channel->failing_since_ns;
    if (error)
        channel->last_error = error;
    channel->error = error;
}

bool channel_accept(struct channel *channel, const struct reading *reading)
{
    int error = reading->error;
    if (!error && !is_plausible(channel, reading->value)) {
        channel->garbage = reading->value;
        error = -ERANGE;
    }
    note_outcome(channel, error, reading->when.after_ns);
    if (error)
        return false;

    if (channel_is_energy(channel) && reading->boot_ns)
        watch_for_suspend(channel, reading->boot_ns, reading->when);
    if (channel->quantity->shape == SHAPE_COUNTER)
        count(channel, reading->value, reading->when);
    else if (channel->quantity->shape == SHAPE_INTEGRAL)
        integrate(channel, reading->value, reading->when);
    else
        channel->value = reading->value;
    if (!channel->started)
        channel->first_ns = reading->when.after_ns;
    channel->last_ns = reading->when.after_ns;
    return channel->fresh = channel->started = true;
}

void channel_update(struct channel *channel)
{
    struct reading reading = channel_measure(channel);
    channel_accept(channel, &reading);
}

bool channel_is_energy(const struct channel *channel)
{
    return channel->quantity->shape != SHAPE_LEVEL;
}

uint64_t channel_period_ns(const struct channel *channel)
{
    if (channel->access->read_history)
        return HISTORY_PERIOD_NS;
    if (!channel_is_energy(channel))
        return UINT64_MAX;
    return channel->quantity->update_ns ? counter_period_ns(&channel->counter) : CLOSE_PERIOD_NS;
}

uint64_t channel_sampling_period_ns(const struct channel *channel, uint64_t interval_ns)
{
    uint64_t least_ns = MAX(channel->least_period_ns, MILLISECOND_NS);
    return MIN(MAX(interval_ns, least_ns), channel_period_ns(channel));
}
