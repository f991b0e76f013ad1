/* The rails of NVIDIA's Jetson modules, whose ina3221 chips give voltage and current, no power. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "plugin.h"

static const struct sensor_quantity INPUT = ENERGY_QUANTITY(
    "joules", "Energy of the Jetson module, without its carrier board", SHAPE_INTEGRAL, 0);
static const struct sensor_quantity RAIL =
    ENERGY_QUANTITY("joules", "Energy of one of the Jetson module's rails", SHAPE_INTEGRAL, 0);

/*
 * Nano and NX modules measure their input, which holds their other rails. AGX modules have rails
 * that lie side by side; AGX Orin's VDDQ_VDD2_1V8AO is fed from VIN_SYS_5V0.
 */
static bool is_in_total(const char *label)
{
    return name_matches(label,
                        "@(VDD_IN|VDD_GPU_SOC|VDD_CPU_CV|VIN_SYS_5V0|GPU|CPU|SOC|CV|VDDRQ|SYS5V)");
}

/* The sensor's own file is currN_input, in mA. Beside it, inN_input is in mV. */
static int read_power(struct sensor *sensor, int64_t *microwatts)
{
    const char *path = attribute_path(sensor), *file = basename(path);
    int64_t milliamperes;
    uint64_t millivolts;
    int error = attribute_read(sensor, &milliamperes);
    if (!error)
        error = metrihost_read_u64(&millivolts, "%.*sin%s", (int)(file - path), path,
                                   file + strlen("curr"));
    if (error)
        return error;
    return __builtin_mul_overflow(milliamperes, millivolts, microwatts) ? -EINVAL : 0;
}

void hwmon_add_jetson_rails(const char *folder, unsigned device)
{
    enum { CHANNELS = 3 };
    for (int channel = 1; channel <= CHANNELS; channel++) {
        char label[32], name[NAME_SIZE], path[PATH_MAX];
        if (metrihost_read_text(label, sizeof label, "%s/in%d_label", folder, channel) ||
            strcmp(label, "NC") == 0)
            continue;
        snprintf(name, sizeof name, "jetson/%s", label);
        snprintf(path, sizeof path, "%s/curr%d_input", folder, channel);
        if (catalog_find(name))
            continue;
        const struct sensor_quantity *quantity = strcmp(label, "VDD_IN") == 0 ? &INPUT : &RAIL;
        struct sensor *sensor = catalog_add(attribute_sensor_new(quantity, name, path, NULL));
        if (!sensor)
            return;
        sensor->access.read = read_power;
        sensor->device = device;
        sensor->role = is_in_total(label) ? ROLE_IN_TOTAL : ROLE_APART;
        sensor->may_rest = sensor->quantity == &RAIL;
        sensor->least_period_ns = 100 * MILLISECOND_NS; /* each reading keeps an I2C bus busy */
    }
}
