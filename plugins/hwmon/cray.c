/* HPE Cray's pm_counters: files such as `energy`, which read "8123456 J 1798911001000000 us". */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

/* The blade's controller scans at 10 Hz, as raw_scan_hz says. */
#define UPDATE_NS (100 * MILLISECOND_NS)
#define MICROJOULES INT64_C(1000000)

static const struct sensor_quantity NODE = ENERGY_QUANTITY(
    "joules", "Energy of the whole node, accelerators included", SHAPE_COUNTER, UPDATE_NS);
static const struct sensor_quantity PART =
    ENERGY_QUANTITY("joules", "Energy of a part of cray/node", SHAPE_COUNTER, UPDATE_NS);

static int read_joules(struct sensor *sensor, int64_t *microjoules)
{
    char text[64], *end;
    int error = metrihost_read_text(text, sizeof text, "%s", attribute_path(sensor));
    if (error)
        return error;
    long long joules = strtoll(text, &end, 10);
    if (end == text || strncmp(end, " J", 2) != 0 || joules < 0 || joules > INT64_MAX / MICROJOULES)
        return -EINVAL;
    *microjoules = joules * MICROJOULES;
    return 0;
}

/* A node without accelerators has their files too, which stay at 0. */
static int open_counter(struct sensor *sensor)
{
    int error = attribute_open(sensor);
    attribute_close(sensor);
    if (!error && sensor->quantity == &PART && sensor->proof.value == 0)
        return metrihost_fail("%s reads 0, so this node has no such part", attribute_path(sensor));
    return error;
}

void hwmon_add_cray(void)
{
    glob_t files = find_paths(CRAY_FOLDER "/*energy");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *file = basename(files.gl_pathv[i]);
        bool is_node = strcmp(file, "energy") == 0;
        char name[NAME_SIZE] = "cray/node";
        if (!is_node)
            snprintf(name, sizeof name, "cray/%.*s", (int)strcspn(file, "_"), file);
        struct sensor *sensor = catalog_add(
            attribute_sensor_new(is_node ? &NODE : &PART, name, files.gl_pathv[i], NULL));
        if (!sensor)
            break;
        sensor->access = (struct sensor_access){.open = open_counter, .read = read_joules};
        sensor->device = CRAY_DEVICE;
        sensor->role = is_node ? ROLE_IN_TOTAL : ROLE_APART;
        sensor->least_period_ns = UPDATE_NS;
        sensor->counter.range_uj = RANGE_ENDLESS;
        sensor->counter.most_watts = MOST_PLATFORM_WATTS;
    }
    globfree(&files);
}
