#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RAPL_QUANTITY(kind, description)                                                           \
    ENERGY_QUANTITY(kind, description, SHAPE_COUNTER, MILLISECOND_NS)

static const struct sensor_quantity QUANTITIES[] = {
    [PART_PACKAGE] = RAPL_QUANTITY("package", "Energy of a CPU package, without its DRAM"),
    [PART_DRAM] = RAPL_QUANTITY("dram", "Energy of a package's DRAM"),
    [PART_CORE] = RAPL_QUANTITY("core", "Energy of the cores; part of the package"),
    [PART_UNCORE] = RAPL_QUANTITY("uncore", "Energy of the built-in graphics; part of the package"),
    [PART_PSYS] = RAPL_QUANTITY("psys", "Energy of the platform; overlaps the packages"),
    [PART_OTHER] = RAPL_QUANTITY("zone", "Energy of a RAPL zone of unknown extent"),
    [PART_UNNAMED] = RAPL_QUANTITY("zone", "Energy of a RAPL zone whose name cannot be read"),
};
static const struct sensor_quantity ONE_CORE =
    RAPL_QUANTITY("core", "Energy of one core only; part of the package");

/* What 15.3 uJ a count gives. */
static const uint64_t FIXED_DRAM_RANGE_UJ = 65712999613;

void zones_add(struct zones *zones, struct zone zone)
{
    struct zone *slot = zone.sensor ? APPEND(zones->items, zones->count) : NULL;
    if (slot) {
        *slot = zone;
    } else {
        sensor_free(zone.sensor);
        catalog_add(NULL);
    }
}

void zones_free(struct zones *zones)
{
    for (size_t i = 0; i < zones->count; i++)
        sensor_free(zones->items[i].sensor);
    free(zones->items);
    *zones = (struct zones){0};
}

static bool is_in_package(const struct zone *zone)
{
    return zone->part < PART_PSYS;
}

static bool is_summed(const struct zone *zone)
{
    return zone->part == PART_PACKAGE || zone->part == PART_DRAM;
}

static void name_zone(struct zone *zone)
{
    /* AMD has one counter a socket, which older kernels show once for each die. */
    if (zone->die != NO_DIE && processor_vendor() == VENDOR_AMD)
        zone->die = NO_DIE;

    char die[24] = "";
    if (zone->die != NO_DIE)
        snprintf(die, sizeof die, "-die-%d", zone->die);
    bool whole = zone->part == PART_PACKAGE;
    snprintf(zone->sensor->name, NAME_SIZE, "package-%d%s%s%s", zone->package, die,
             whole ? "" : "/", whole ? "" : QUANTITIES[zone->part].kind);
}

static void set_caveat(struct sensor *sensor, enum metrihost_mark mark, const char *caveat)
{
    sensor->caveat = caveat;
    sensor->caveat_mark = mark;
}

static void describe_zone(const struct zone *zone)
{
    struct sensor *sensor = zone->sensor;
    sensor->quantity = &QUANTITIES[zone->part];
    sensor->role = is_summed(zone) || zone->part == PART_UNNAMED ? ROLE_IN_TOTAL : ROLE_APART;
    /* Many boards leave the DRAM counter unconnected. */
    sensor->may_be_dead = zone->part == PART_DRAM;
    sensor->may_rest = zone->part == PART_CORE || zone->part == PART_UNCORE;
    if (!is_in_package(zone))
        sensor->counter.most_watts = MOST_PLATFORM_WATTS;

    if (zone->one_core && processor_vendor() == VENDOR_AMD) {
        sensor->quantity = &ONE_CORE;
        set_caveat(sensor, METRIHOST_MARK_PARTIAL, "on AMD it covers one core only");
    }
    if (is_summed(zone) && zone->die > 0 && processor_vendor() == VENDOR_UNKNOWN)
        set_caveat(sensor, METRIHOST_MARK_INVALID,
                   "it may repeat the counter of die 0, as on AMD: /proc/cpuinfo names no vendor "
                   "that settles it");
    if (zone->part == PART_DRAM && sensor->counter.range_uj == FIXED_DRAM_RANGE_UJ &&
        processor_is_sapphire_rapids())
        set_caveat(sensor, METRIHOST_MARK_INVALID, WRONG_DRAM_UNIT);
}

/* The second route may see whole a package that the first splits into dies. */
static bool count_the_same(const struct zone *a, const struct zone *b)
{
    if (!is_in_package(a) || !is_in_package(b))
        return strcmp(a->sensor->name, b->sensor->name) == 0;
    return a->part == b->part && a->package == b->package &&
           (a->die == b->die || a->die == NO_DIE || b->die == NO_DIE);
}

static bool is_better(struct zone *a, struct zone *b)
{
    bool readable = sensor_probe(a->sensor);
    if (readable != sensor_probe(b->sensor))
        return readable;
    return a->second_route != b->second_route ? b->second_route : a < b;
}

static void remove_zone(struct zones *zones, struct zone *zone)
{
    sensor_free(zone->sensor);
    zones->count--;
    memmove(zone, zone + 1, (zones->items + zones->count - zone) * sizeof *zone);
}

static bool has_better_twin(struct zones *zones, struct zone *zone)
{
    for (struct zone *other = zones->items; other < zones->items + zones->count; other++)
        if (other != zone && count_the_same(zone, other) && is_better(other, zone))
            return true;
    return false;
}

void zones_settle(struct zones *zones)
{
    for (size_t i = 0; i < zones->count; i++) {
        if (is_in_package(&zones->items[i]))
            name_zone(&zones->items[i]);
        describe_zone(&zones->items[i]);
    }
    for (size_t i = zones->count; i-- > 0;) {
        struct zone *zone = &zones->items[i];
        if (has_better_twin(zones, zone))
            remove_zone(zones, zone);
        else if (zone->sensor->role == ROLE_IN_TOTAL)
            ++*(sensor_probe(zone->sensor) ? &zones->readable : &zones->refused);
    }
}

static struct zone *find_twin(const struct zones *zones, const struct zone *zone)
{
    for (size_t i = 0; i < zones->count; i++)
        if (count_the_same(&zones->items[i], zone))
            return &zones->items[i];
    return NULL;
}

void zones_learn_from(struct zones *zones, struct zones *others)
{
    for (size_t i = 0; i < others->count; i++) {
        struct zone *other = &others->items[i], *twin = find_twin(zones, other);
        if (twin)
            twin->sensor->counter.range_uj = other->sensor->counter.range_uj;
        if (twin && other->part == PART_DRAM && other->sensor->caveat) {
            set_caveat(twin->sensor, other->sensor->caveat_mark, other->sensor->caveat);
        } else if (!twin && is_summed(other)) {
            zones_add(zones, *other);
            other->sensor = NULL;
        }
    }
}

static bool has_readable_package(const struct zones *zones)
{
    for (size_t i = 0; i < zones->count; i++)
        if (zones->items[i].part == PART_PACKAGE && sensor_probe(zones->items[i].sensor))
            return true;
    return false;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct zone *)a)->sensor->name,
                      ((const struct zone *)b)->sensor->name);
}

void zones_publish(struct zones *zones)
{
    if (zones->count)
        qsort(zones->items, zones->count, sizeof *zones->items, by_name);
    bool has_package = has_readable_package(zones);
    bool is_inside_node = zones->count && machine_cpu_counters() == CPU_COUNTERS_CRAY;
    for (size_t i = 0; i < zones->count; i++) {
        /* DRAM alone must not pass for the total. */
        if (is_inside_node || (!has_package && zones->items[i].part == PART_DRAM))
            zones->items[i].sensor->role = ROLE_APART;
        catalog_add(zones->items[i].sensor);
    }
    zones->count = 0;
}
