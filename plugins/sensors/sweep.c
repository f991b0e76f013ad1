#include "internal.h"

#include <sys/param.h>

/* Channels are read in turn, before the run and after it, so each covers a sweep's time more. */
static uint64_t overhang_ns;

void sweep_tick(bool (*is_due)(const struct sensor *sensor))
{
    catalog_for_each (sensor) {
        sensor->fresh = sensor->restarted = false;
        if (sensor->active && (!is_due || is_due(sensor)))
            sensor_update(sensor);
    }
}

void sweep_counter(int32_t id)
{
    catalog_for_each (sensor) {
        if (catalog_counter_needs(id, sensor)) {
            sensor->fresh = false;
            sensor_update(sensor);
        }
    }
}

static bool lacks_reading(const struct sensor *sensor)
{
    return sensor->active && sensor_is_energy(sensor) && !sensor->fresh;
}

static bool any_lacks_reading(void)
{
    catalog_for_each (sensor)
        if (lacks_reading(sensor))
            return true;
    return false;
}

/* The wait for one sensor must not be billed to the others: at the start, all are read again. */
static void sweep_patiently(bool at_start)
{
    uint64_t begin_ns = monotonic_now();
    sweep_tick(NULL);
    overhang_ns = MAX(at_start ? 0 : overhang_ns, monotonic_now() - begin_ns);
    for (unsigned attempt = 1; any_lacks_reading() && sensor_wait_to_retry(attempt); attempt++)
        catalog_for_each (sensor)
            if (at_start ? sensor->active : lacks_reading(sensor))
                sensor_update(sensor);
}

void sweep_first(void)
{
    catalog_report_caveats();
    sweep_patiently(true);
    mark_after_first_readings();
    catalog_for_each (sensor) {
        if (sensor_is_energy(sensor)) {
            sensor->value = sensor->counter.used_uj = 0;
            sensor->microjoules = 0;
        }
    }
}

void sweep_last(void)
{
    sweep_patiently(false);
    mark_after_last_readings(overhang_ns);
}
