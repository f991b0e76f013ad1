#include "sensor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static const int64_t SHORTEST_SUSPEND_NS = 10 * MILLISECOND_NS;
/* For power that is integrated, and for a counter whose pace only the readings can show. */
static const uint64_t CLOSE_PERIOD_NS = 100 * MILLISECOND_NS;
static const uint64_t LONGEST_INTEGRAL_GAP_NS = 5 * SECOND_NS;
/* Well within the 2.4 s of power samples that NVIDIA's driver keeps. */
static const uint64_t HISTORY_PERIOD_NS = 500 * MILLISECOND_NS;

struct sensor *sensor_new(size_t size, const struct sensor_access *access,
                          const struct sensor_quantity *quantity, const char *name)
{
    struct sensor *sensor = calloc(1, size);
    if (!sensor)
        return NULL;
    snprintf(sensor->name, sizeof sensor->name, "%s", name);
    sensor->access = *access;
    sensor->quantity = quantity;
    sensor->counter.most_watts = MOST_PACKAGE_WATTS;
    return sensor;
}

void sensor_free(struct sensor *sensor)
{
    if (sensor && sensor->access.close)
        sensor->access.close(sensor);
    free(sensor);
}

bool sensor_probe(struct sensor *sensor)
{
    if (!sensor->probed && sensor->access.open(sensor) != 0)
        sensor_refuse(sensor, metrihost_explain());
    sensor->probed = true;
    return !sensor->why_not[0];
}

void sensor_refuse(struct sensor *sensor, const char *why_not)
{
    snprintf(sensor->why_not, sizeof sensor->why_not, "%s", why_not);
    sensor->probed = true;
}

bool sensor_wait_to_retry(unsigned attempt)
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

static struct sensor_reading read_once(struct sensor *sensor)
{
    struct sensor_reading reading = {.when.before_ns = monotonic_now()};
    reading.error = sensor->access.read(sensor, &reading.value);
    reading.boot_ns = metrihost_clock_ns(CLOCK_BOOTTIME);
    reading.when.after_ns = monotonic_now();
    if (!reading.error && reading.value < 0 && sensor_is_energy(sensor))
        reading.error = -EINVAL;
    return reading;
}

struct sensor_reading sensor_measure(struct sensor *sensor)
{
    struct sensor_reading reading = read_once(sensor);
    /* One garbled read must not cost the run its figure: a fault has to show twice. */
    if (!reading.error && sensor->quantity->shape == SHAPE_COUNTER &&
        counter_check(&sensor->counter, reading.value, reading.when))
        return read_once(sensor);
    return reading;
}

struct sensor_reading sensor_measure_patiently(struct sensor *sensor)
{
    enum { LEVEL_ATTEMPTS = 5 }; /* 3 ms: no total rests on a level's one reading */
    for (unsigned attempt = 1;; attempt++) {
        struct sensor_reading reading = sensor_measure(sensor);
        if (!may_pass(reading.error) || (!sensor_is_energy(sensor) && attempt > LEVEL_ATTEMPTS) ||
            !sensor_wait_to_retry(attempt))
            return reading;
    }
}

int sensor_prove(struct sensor *sensor)
{
    sensor->proof = sensor_measure_patiently(sensor);
    return sensor->proof.error;
}

void sensor_invalidate(struct sensor *sensor, const char *format, ...)
{
    if (sensor->invalid)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sensor->fault, sizeof sensor->fault, format, arguments);
    va_end(arguments);
    sensor->invalid = true;
}

static void explain_fault(struct sensor *sensor, enum counter_fault fault, uint64_t from_uj,
                          uint64_t to_uj, uint64_t nanoseconds)
{
    char step[100];
    snprintf(step, sizeof step, "from %" PRIu64 " to %" PRIu64 " uJ within %" PRIu64 " ms", from_uj,
             to_uj, nanoseconds / MILLISECOND_NS + 1);
    if (fault == COUNTER_RESET)
        sensor_invalidate(sensor, "the counter was reset: it fell %s, too far for a wrap", step);
    else if (fault == COUNTER_FELL)
        sensor_invalidate(sensor,
                          "a gap: the counter fell %s, by a reset or by a wrap at an unknown range",
                          step);
    else if (fault == COUNTER_IMPLAUSIBLE)
        sensor_invalidate(sensor, "implausible power, over %" PRIu64 " W: the counter rose %s",
                          sensor->counter.most_watts, step);
    else
        sensor_invalidate(sensor, "a gap of %" PRIu64 " ms between readings could hide a wrap",
                          nanoseconds / MILLISECOND_NS);
}

static void count(struct sensor *sensor, uint64_t reading_uj, struct read_window when)
{
    struct energy_counter *counter = &sensor->counter;
    uint64_t from_uj = counter->reading_uj, since_ns = counter->read_ns;
    pace_note(&sensor->pace, reading_uj != from_uj, when);
    enum counter_fault fault = counter_step(counter, reading_uj, when);
    if (fault) {
        explain_fault(sensor, fault, from_uj, reading_uj, when.after_ns - since_ns);
        sensor->restarted = true;
    }
    sensor->value = counter->used_uj;
}

static void integrate(struct sensor *sensor, double microwatts, struct read_window when)
{
    uint64_t nanoseconds = sensor->started ? when.after_ns - sensor->last_ns : 0;
    if (nanoseconds > LONGEST_INTEGRAL_GAP_NS)
        sensor_invalidate(sensor, "a gap of %" PRIu64 " s between readings of power",
                          nanoseconds / SECOND_NS);
    sensor->microjoules += (sensor->microwatts + microwatts) / 2 * nanoseconds / SECOND_NS;
    sensor->microwatts = microwatts;
    sensor->value = sensor->microjoules;
}

/* Only CLOCK_BOOTTIME runs through a suspend. It was read within `when`, which bounds its lead. */
static void watch_for_suspend(struct sensor *sensor, uint64_t boot_ns, struct read_window when)
{
    if (!sensor->started)
        sensor->asleep_ns = boot_ns - when.before_ns;
    else if ((int64_t)(boot_ns - when.after_ns) - sensor->asleep_ns > SHORTEST_SUSPEND_NS)
        sensor_invalidate(sensor, "the machine was suspended, which may reset the counter");
}

/* A counter's steps are for counter_check to judge. */
static bool is_plausible(const struct sensor *sensor, int64_t value)
{
    const struct sensor_quantity *quantity = sensor->quantity;
    if (quantity->shape == SHAPE_INTEGRAL || quantity->is_power)
        return imaxabs(value / 1000000) <= (int64_t)sensor->counter.most_watts;
    return quantity->lowest == quantity->highest ||
           (value >= quantity->lowest && value <= quantity->highest);
}

static void note_outcome(struct sensor *sensor, int error, uint64_t now_ns)
{
    if (error && !sensor->error)
        sensor->failing_since_ns = now_ns;
    if (!error && sensor->error && now_ns > sensor->failing_since_ns)
        sensor->failed_ns += now_ns - sensor->failing_since_ns;
    if (error)
        sensor->last_error = error;
    sensor->error = error;
}

bool sensor_accept(struct sensor *sensor, const struct sensor_reading *reading)
{
    int error = reading->error;
    if (!error && !is_plausible(sensor, reading->value)) {
        sensor->garbage = reading->value;
        error = -ERANGE;
    }
    note_outcome(sensor, error, reading->when.after_ns);
    if (error)
        return false;

    if (sensor_is_energy(sensor) && reading->boot_ns)
        watch_for_suspend(sensor, reading->boot_ns, reading->when);
    if (sensor->quantity->shape == SHAPE_COUNTER)
        count(sensor, reading->value, reading->when);
    else if (sensor->quantity->shape == SHAPE_INTEGRAL)
        integrate(sensor, reading->value, reading->when);
    else
        sensor->value = reading->value;
    if (!sensor->started)
        sensor->first_ns = reading->when.after_ns;
    sensor->last_ns = reading->when.after_ns;
    return sensor->fresh = sensor->started = true;
}

void sensor_update(struct sensor *sensor)
{
    struct sensor_reading reading = sensor_measure(sensor);
    sensor_accept(sensor, &reading);
}

bool sensor_is_energy(const struct sensor *sensor)
{
    return sensor->quantity->shape != SHAPE_LEVEL;
}

uint64_t sensor_period_ns(const struct sensor *sensor)
{
    if (sensor->access.read_history)
        return HISTORY_PERIOD_NS;
    if (!sensor_is_energy(sensor))
        return UINT64_MAX;
    return sensor->quantity->update_ns ? counter_period_ns(&sensor->counter) : CLOSE_PERIOD_NS;
}

uint64_t sensor_sampling_period_ns(const struct sensor *sensor, uint64_t interval_ns)
{
    uint64_t least_ns = MAX(sensor->least_period_ns, MILLISECOND_NS);
    return MIN(MAX(interval_ns, least_ns), sensor_period_ns(sensor));
}
