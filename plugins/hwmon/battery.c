/* A laptop's batteries, in the power_supply class. They tell its power only while unplugged. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "plugin.h"

/* The ACPI driver asks the firmware at most once a second. */
static const struct sensor_quantity QUANTITY =
    ENERGY_QUANTITY("joules", "Energy of the whole laptop, screen included, while it is unplugged",
                    SHAPE_INTEGRAL, SECOND_NS);

struct battery_sensor {
    struct sensor sensor;
    glob_t supplies;
};

/* A mouse's battery has the scope Device. */
static bool is_battery(const char *supply)
{
    return file_matches(supply, "type", "Battery") && !file_matches(supply, "scope", "Device");
}

static bool is_live_charger(const char *supply)
{
    return file_matches(supply, "type", "Mains") && file_matches(supply, "online", "1");
}

/* Drivers differ in the sign of a discharge. NaN if there is no such file. */
static double magnitude_of(const char *supply, const char *file)
{
    char text[32], *end;
    if (metrihost_read_text(text, sizeof text, "%s/%s", supply, file))
        return NAN;
    long long number = strtoll(text, &end, 10);
    return end == text ? NAN : fabs((double)number);
}

static int read_power(struct sensor *sensor, int64_t *reading)
{
    const glob_t *supplies = &((struct battery_sensor *)sensor)->supplies;
    double sum = 0;
    size_t discharging = 0;
    for (size_t i = 0; i < supplies->gl_pathc; i++) {
        const char *supply = supplies->gl_pathv[i];
        /* Under load a battery may help a weak charger, and then gives only a part. */
        if (is_live_charger(supply))
            return -ENOLINK;
        if (!is_battery(supply) || !file_matches(supply, "status", "Discharging"))
            continue;
        double microwatts = magnitude_of(supply, "power_now");
        if (isnan(microwatts))
            microwatts =
                magnitude_of(supply, "current_now") * magnitude_of(supply, "voltage_now") / 1e6;
        sum += microwatts;
        discharging++;
    }
    if (!discharging)
        return -ENOLINK;
    if (!(sum < 1e18))
        return -ENODATA;
    *reading = (int64_t)sum;
    return 0;
}

static const char *explain_error(int error)
{
    return error == -ENOLINK ? "the laptop is plugged in" : "the battery tells no power or current";
}

static const char *explain(const struct sensor *sensor)
{
    return explain_error(sensor->last_error);
}

static int open_batteries(struct sensor *sensor)
{
    int error = sensor_prove(sensor);
    return error ? metrihost_fail("%s", explain_error(error)) : 0;
}

static void close_batteries(struct sensor *sensor)
{
    globfree(&((struct battery_sensor *)sensor)->supplies);
}

void hwmon_add_battery(void)
{
    static const struct sensor_access access = {
        .open = open_batteries, .read = read_power, .close = close_batteries, .explain = explain};
    glob_t supplies = find_paths("/sys/class/power_supply/*");
    bool has_battery = false, is_plugged_in = false;
    for (size_t i = 0; i < supplies.gl_pathc; i++) {
        const char *supply = supplies.gl_pathv[i];
        has_battery |= is_battery(supply);
        is_plugged_in |= is_live_charger(supply);
    }
    struct sensor *sensor = NULL;
    if (has_battery)
        sensor =
            catalog_add(sensor_new(sizeof(struct battery_sensor), &access, &QUANTITY, "battery"));
    if (!sensor) {
        globfree(&supplies);
        return;
    }
    ((struct battery_sensor *)sensor)->supplies = supplies;
    sensor->device = BATTERY_DEVICE;
    sensor->role = is_plugged_in ? ROLE_NONE : ROLE_APART;
    sensor->covers_machine = true;
    sensor->least_period_ns = SECOND_NS;
    sensor->caveat = "integrated from the battery's readings, which can lag by 10 s or more";
    sensor->caveat_mark = METRIHOST_MARK_ESTIMATE;
}
