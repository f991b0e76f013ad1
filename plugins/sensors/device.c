#include "internal.h"

#include <errno.h>
#include <metrihost/moments.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define NEVER UINT64_MAX

/* How long the run waits for a device. A counter gets longer: its total needs both ends. */
static const uint64_t PATIENCE_NS = 150 * MILLISECOND_NS;
static const uint64_t COUNTER_PATIENCE_NS = 2 * SECOND_NS;

struct device_thread {
    unsigned number;
    pthread_cond_t wake;
    uint64_t pass_began_ns; /* of the pass over its sensors that is under way, or NEVER */
    uint64_t last_pass_ns, longest_pass_ns;
    bool dismissed;
    struct device_thread *next;
};

/* Guards all here and the sensors. A device's thread lets go of it only to call its hardware. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct devices {
    struct device_thread *first;
    pid_t process; /* that has the threads: a forked child does not */
    pthread_cond_t answered;
    uint64_t interval_ns;
    void (*take)(struct sensor *sensor,
                 const struct sensor_reading *reading); /* NULL outside a run */
    bool ending;
} devices;

static void begin_call(struct sensor *sensor)
{
    sensor->in_call = true;
    pthread_mutex_unlock(&lock);
}

/* False if the plugin was finalized meanwhile, which left the sensor for us to free. */
static bool end_call(const struct device_thread *device, struct sensor *sensor)
{
    pthread_mutex_lock(&lock);
    sensor->in_call = false;
    if (device->dismissed)
        sensor_free(sensor);
    return !device->dismissed;
}

static bool probe(const struct device_thread *device, struct sensor *sensor)
{
    begin_call(sensor);
    int error = sensor->access.open(sensor);
    if (!end_call(device, sensor))
        return false;
    if (error && sensor->probed)
        sensor_invalidate(sensor, "%s", metrihost_explain());
    else if (error)
        sensor_refuse(sensor, metrihost_explain());
    else if (devices.take && sensor->active && sensor->quantity->shape != SHAPE_COUNTER)
        devices.take(sensor, &sensor->proof); /* the next may come too late for the run */
    sensor->probed = true;
    sensor->wants_probe = false;
    return true;
}

static bool sample(const struct device_thread *device, struct sensor *sensor)
{
    struct sensor_reading readings[MOST_HISTORY];
    size_t count = 1;
    uint64_t began_ns = monotonic_now();
    bool is_owed = sensor->owed_since_ns != 0;
    begin_call(sensor);
    if (sensor->access.read_history)
        count = sensor->access.read_history(sensor, readings);
    else
        readings[0] = is_owed ? sensor_measure_patiently(sensor) : sensor_measure(sensor);
    if (!end_call(device, sensor))
        return false;

    for (size_t i = 0; i < count && devices.take; i++)
        devices.take(sensor, &readings[i]);
    sensor->answered_ns = monotonic_now();
    if (sensor->owed_since_ns <= began_ns)
        sensor->owed_since_ns = 0;
    uint64_t period_ns = sensor_sampling_period_ns(sensor, devices.interval_ns);
    uint64_t after_ns = MAX(sensor->due_ns + period_ns / 2, sensor->answered_ns) - period_ns / 2;
    sensor->due_ns = metrihost_next_moment(after_ns, period_ns);
    return true;
}

static uint64_t due_ns(const struct sensor *sensor)
{
    if (sensor->wants_probe || sensor->owed_since_ns)
        return 0;
    return devices.take && !devices.ending && sensor->active ? sensor->due_ns : NEVER;
}

static void make_pass(struct device_thread *device)
{
    device->pass_began_ns = monotonic_now();
    catalog_for_each (sensor) {
        if (sensor->device != device->number || due_ns(sensor) > monotonic_now())
            continue;
        if (!(sensor->wants_probe ? probe(device, sensor) : sample(device, sensor)))
            return;
        pthread_cond_signal(&devices.answered);
    }
    device->last_pass_ns = monotonic_now() - device->pass_began_ns;
    device->longest_pass_ns = MAX(device->longest_pass_ns, device->last_pass_ns);
    device->pass_began_ns = NEVER;
}

static void *run(void *argument)
{
    struct device_thread *device = argument;
    pthread_mutex_lock(&lock);
    while (!device->dismissed) {
        uint64_t next_ns = NEVER;
        catalog_for_each (sensor)
            if (sensor->device == device->number)
                next_ns = MIN(next_ns, due_ns(sensor));
        if (next_ns <= monotonic_now())
            make_pass(device);
        else
            condition_wait_until(&device->wake, &lock, next_ns);
    }
    pthread_mutex_unlock(&lock);
    free(device);
    return NULL;
}

static struct device_thread *find_device(const struct sensor *sensor)
{
    struct device_thread *device = devices.first;
    while (device && device->number != sensor->device)
        device = device->next;
    return device;
}

/* Returns 0, or -1 and explains. */
static int start_device(unsigned number)
{
    struct device_thread *device = malloc(sizeof *device);
    if (!device)
        return out_of_memory();
    *device =
        (struct device_thread){.number = number, .pass_began_ns = NEVER, .next = devices.first};
    condition_init(&device->wake);

    pthread_t thread;
    if (quiet_thread_create(&thread, run, device)) {
        free(device);
        return -1;
    }
    pthread_detach(thread);
    if (!devices.first)
        condition_init(&devices.answered);
    devices.first = device;
    devices.process = getpid();
    return 0;
}

/* Returns 0, or -1 through metrihost_fail. */
static int wake_device(const struct sensor *sensor)
{
    struct device_thread *device = find_device(sensor);
    return device ? pthread_cond_signal(&device->wake) : start_device(sensor->device);
}

/* Until when the run waits for what it asked of this sensor; 0 if it does not. */
static uint64_t deadline_ns(const struct sensor *sensor, uint64_t asked_ns)
{
    const struct device_thread *device = find_device(sensor);
    if (!device || due_ns(sensor) != 0)
        return 0;
    if (sensor->owed_since_ns && sensor->quantity->shape == SHAPE_COUNTER)
        return asked_ns + COUNTER_PATIENCE_NS;
    if (device->last_pass_ns > PATIENCE_NS && sensor->started)
        return 0;
    return MIN(asked_ns, device->pass_began_ns) + PATIENCE_NS;
}

static void await_answers(void)
{
    for (uint64_t asked_ns = monotonic_now();;) {
        uint64_t until_ns = 0;
        catalog_for_each (sensor)
            until_ns = MAX(until_ns, deadline_ns(sensor, asked_ns));
        if (until_ns <= monotonic_now())
            return;
        condition_wait_until(&devices.answered, &lock, until_ns);
    }
}

void devices_probe(bool (*is_meant)(const struct sensor *sensor, const void *context),
                   const void *context)
{
    pthread_mutex_lock(&lock);
    catalog_for_each (sensor) {
        if (sensor->probed || !is_meant(sensor, context))
            continue;
        if (wake_device(sensor) == 0)
            sensor->wants_probe = true;
        else
            sensor_refuse(sensor, metrihost_explain());
    }
    await_answers();
    catalog_for_each (sensor)
        sensor->probed |= sensor->wants_probe;
    pthread_mutex_unlock(&lock);
}

static void read_all_now(void)
{
    uint64_t asked_ns = monotonic_now();
    catalog_for_each (sensor) {
        if (!sensor->active)
            continue;
        sensor->fresh = false;
        sensor->owed_since_ns = sensor->due_ns = asked_ns;
        if (wake_device(sensor) != 0)
            sensor_invalidate(sensor, "%s", metrihost_explain());
    }
    await_answers();
}

void devices_begin(uint64_t interval_ns,
                   void (*take)(struct sensor *sensor, const struct sensor_reading *reading))
{
    pthread_mutex_lock(&lock);
    devices.interval_ns = interval_ns;
    devices.take = take;
    read_all_now();
    mark_after_first_readings(); /* under the lock, since the threads read on */
    pthread_mutex_unlock(&lock);
}

/* What is known of a sensor whose last reading is overdue. */
static void stand_in_for(struct sensor *sensor, const struct device_thread *device)
{
    uint64_t end_ns = monotonic_now();
    struct sensor_reading reading = {.value = sensor->microwatts, .when = {end_ns, end_ns}};
    uint64_t usual_ns =
        sensor_sampling_period_ns(sensor, devices.interval_ns) + 2 * device->longest_pass_ns;
    if (!sensor->started || sensor->quantity->shape == SHAPE_COUNTER ||
        end_ns - MAX(sensor->answered_ns, sensor->last_ns) > usual_ns + SECOND_NS)
        reading.error = -ETIMEDOUT;
    if (reading.error || (sensor->quantity->shape == SHAPE_INTEGRAL && !sensor->error))
        devices.take(sensor, &reading);
}

void devices_end(void)
{
    if (devices.first && devices.process != getpid())
        return;
    pthread_mutex_lock(&lock);
    devices.ending = true;
    read_all_now();
    catalog_for_each (sensor) {
        if (sensor->owed_since_ns && find_device(sensor))
            stand_in_for(sensor, find_device(sensor));
        sensor->owed_since_ns = 0;
    }
    devices.take = NULL;
    pthread_mutex_unlock(&lock);
}

bool devices_dismiss(void)
{
    if (devices.process != getpid())
        return true;
    pthread_mutex_lock(&lock);
    bool all_idle = catalog_disown_busy_sensors() == 0;
    for (struct device_thread *device = devices.first; device; device = device->next) {
        device->dismissed = true;
        pthread_cond_signal(&device->wake);
    }
    devices = (struct devices){0};
    pthread_mutex_unlock(&lock);
    return all_idle;
}
