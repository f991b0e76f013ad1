#include "device.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "catalog.h"

#define NEVER UINT64_MAX

/* How long the run waits for a device. A counter gets longer: its total needs both ends. */
static const uint64_t PATIENCE_NS = 150 * MILLISECOND_NS;
static const uint64_t COUNTER_PATIENCE_NS = 2 * SECOND_NS;

struct device {
    unsigned number;
    pthread_cond_t wake;
    uint64_t pass_began_ns; /* of the pass over its channels that is under way, or NEVER */
    uint64_t last_pass_ns, longest_pass_ns;
    bool dismissed;
    struct device *next;
};

/* Guards all here and the channels. A device's thread lets go of it only to call its hardware. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct devices {
    struct device *first;
    pid_t process; /* that has the threads: a forked child does not */
    pthread_cond_t answered;
    uint64_t interval_ns;
    void (*take)(struct channel *channel, const struct reading *reading); /* NULL outside a run */
    bool ending;
} devices;

static uint64_t now_ns(void)
{
    return metrihost_clock_ns(CLOCK_MONOTONIC);
}

static void init_condition(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
}

static void wait_until(pthread_cond_t *condition, uint64_t ns)
{
    pthread_cond_timedwait(condition, &lock, &(struct timespec){ns / SECOND_NS, ns % SECOND_NS});
}

static void begin_call(struct channel *channel)
{
    channel->in_call = true;
    pthread_mutex_unlock(&lock);
}

/* False if the plugin was finalized meanwhile, which left the channel for us to free. */
static bool end_call(const struct device *device, struct channel *channel)
{
    pthread_mutex_lock(&lock);
    channel->in_call = false;
    if (device->dismissed)
        channel_free(channel);
    return !device->dismissed;
}

static bool probe(const struct device *device, struct channel *channel)
{
    begin_call(channel);
    int error = channel->access->open(channel);
    if (!end_call(device, channel))
        return false;
    if (error && channel->probed)
        channel_invalidate(channel, "%s", metrihost_explain());
    else if (error)
        channel_refuse(channel, "%s", metrihost_explain());
    else if (devices.take && channel->active && channel->quantity->shape != SHAPE_COUNTER)
        devices.take(channel, &channel->proof); /* the next may come too late for the run */
    channel->probed = true;
    channel->wants_probe = false;
    return true;
}

static bool sample(const struct device *device, struct channel *channel)
{
    struct reading readings[MOST_HISTORY];
    size_t count = 1;
    uint64_t began_ns = now_ns();
    bool is_owed = channel->owed_since_ns != 0;
    begin_call(channel);
    if (channel->access->read_history)
        count = channel->access->read_history(channel, readings);
    else
        readings[0] = is_owed ? channel_measure_patiently(channel) : channel_measure(channel);
    if (!end_call(device, channel))
        return false;

    for (size_t i = 0; i < count && devices.take; i++)
        devices.take(channel, &readings[i]);
    channel->answered_ns = now_ns();
    if (channel->owed_since_ns <= began_ns)
        channel->owed_since_ns = 0;
    uint64_t period_ns = channel_sampling_period_ns(channel, devices.interval_ns);
    channel->due_ns += ((channel->answered_ns - channel->due_ns) / period_ns + 1) * period_ns;
    return true;
}

static uint64_t due_ns(const struct channel *channel)
{
    if (channel->wants_probe || channel->owed_since_ns)
        return 0;
    return devices.take && !devices.ending && channel->active ? channel->due_ns : NEVER;
}

static void make_pass(struct device *device)
{
    device->pass_began_ns = now_ns();
    catalog_for_each (channel) {
        if (channel->device != device->number || due_ns(channel) > now_ns())
            continue;
        if (!(channel->wants_probe ? probe(device, channel) : sample(device, channel)))
            return;
        pthread_cond_signal(&devices.answered);
    }
    device->last_pass_ns = now_ns() - device->pass_began_ns;
    device->longest_pass_ns = MAX(device->longest_pass_ns, device->last_pass_ns);
    device->pass_began_ns = NEVER;
}

static void *run(void *argument)
{
    struct device *device = argument;
    pthread_mutex_lock(&lock);
    while (!device->dismissed) {
        uint64_t next_ns = NEVER;
        catalog_for_each (channel)
            if (channel->device == device->number)
                next_ns = MIN(next_ns, due_ns(channel));
        if (next_ns <= now_ns())
            make_pass(device);
        else
            wait_until(&device->wake, next_ns);
    }
    pthread_mutex_unlock(&lock);
    free(device);
    return NULL;
}

static struct device *find_device(const struct channel *channel)
{
    struct device *device = devices.first;
    while (device && device->number != channel->device)
        device = device->next;
    return device;
}

/* Returns 0 or an errno. */
static int start_device(unsigned number)
{
    struct device *device = malloc(sizeof *device);
    if (!device)
        return ENOMEM;
    *device = (struct device){.number = number, .pass_began_ns = NEVER, .next = devices.first};
    init_condition(&device->wake);

    sigset_t all, mask;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int error = pthread_create(&thread, NULL, run, device);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (error) {
        free(device);
        return error;
    }
    pthread_detach(thread);
    if (!devices.first)
        init_condition(&devices.answered);
    devices.first = device;
    devices.process = getpid();
    return 0;
}

/* Returns 0, or -1 through metrihost_fail. */
static int wake_device(const struct channel *channel)
{
    struct device *device = find_device(channel);
    int error = device ? pthread_cond_signal(&device->wake) : start_device(channel->device);
    return error ? metrihost_fail("cannot start a thread to read it: %s", strerror(error)) : 0;
}

/* Until when the run waits for what it asked of this channel; 0 if it does not. */
static uint64_t deadline_ns(const struct channel *channel, uint64_t asked_ns)
{
    const struct device *device = find_device(channel);
    if (!device || due_ns(channel) != 0)
        return 0;
    if (channel->owed_since_ns && channel->quantity->shape == SHAPE_COUNTER)
        return asked_ns + COUNTER_PATIENCE_NS;
    if (device->last_pass_ns > PATIENCE_NS && channel->started)
        return 0;
    return MIN(asked_ns, device->pass_began_ns) + PATIENCE_NS;
}

static void await_answers(void)
{
    for (uint64_t asked_ns = now_ns();;) {
        uint64_t until_ns = 0;
        catalog_for_each (channel)
            until_ns = MAX(until_ns, deadline_ns(channel, asked_ns));
        if (until_ns <= now_ns())
            return;
        wait_until(&devices.answered, until_ns);
    }
}

void devices_probe(bool (*is_meant)(const struct channel *channel, const void *context),
                   const void *context)
{
    pthread_mutex_lock(&lock);
    catalog_for_each (channel) {
        if (channel->probed || !is_meant(channel, context))
            continue;
        if (wake_device(channel) == 0)
            channel->wants_probe = true;
        else
            channel_refuse(channel, "%s", metrihost_explain());
    }
    await_answers();
    catalog_for_each (channel)
        channel->probed |= channel->wants_probe;
    pthread_mutex_unlock(&lock);
}

static void read_all_now(void)
{
    uint64_t asked_ns = now_ns();
    catalog_for_each (channel) {
        if (!channel->active)
            continue;
        channel->fresh = false;
        channel->owed_since_ns = channel->due_ns = asked_ns;
        if (wake_device(channel) != 0)
            channel_invalidate(channel, "%s", metrihost_explain());
    }
    await_answers();
}

void devices_begin(uint64_t interval_ns,
                   void (*take)(struct channel *channel, const struct reading *reading))
{
    pthread_mutex_lock(&lock);
    devices.interval_ns = interval_ns;
    devices.take = take;
    read_all_now();
    pthread_mutex_unlock(&lock);
}

/* What is known of a channel whose last reading is overdue. */
static void stand_in_for(struct channel *channel, const struct device *device)
{
    uint64_t end_ns = now_ns();
    struct reading reading = {.value = channel->microwatts, .when = {end_ns, end_ns}};
    uint64_t usual_ns =
        channel_sampling_period_ns(channel, devices.interval_ns) + 2 * device->longest_pass_ns;
    if (!channel->started || channel->quantity->shape == SHAPE_COUNTER ||
        end_ns - MAX(channel->answered_ns, channel->last_ns) > usual_ns + SECOND_NS)
        reading.error = -ETIMEDOUT;
    if (reading.error || (channel->quantity->shape == SHAPE_INTEGRAL && !channel->error))
        devices.take(channel, &reading);
}

void devices_end(void)
{
    if (devices.first && devices.process != getpid())
        return;
    pthread_mutex_lock(&lock);
    devices.ending = true;
    read_all_now();
    catalog_for_each (channel) {
        if (channel->owed_since_ns && find_device(channel))
            stand_in_for(channel, find_device(channel));
        channel->owed_since_ns = 0;
    }
    devices.take = NULL;
    pthread_mutex_unlock(&lock);
}

bool devices_dismiss(void)
{
    if (devices.process != getpid())
        return true;
    pthread_mutex_lock(&lock);
    bool all_idle = catalog_disown_busy_channels() == 0;
    for (struct device *device = devices.first; device; device = device->next) {
        device->dismissed = true;
        pthread_cond_signal(&device->wake);
    }
    devices = (struct devices){0};
    pthread_mutex_unlock(&lock);
    return all_idle;
}
