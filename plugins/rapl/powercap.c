/* /sys/class/powercap lists every zone once, as TYPE:INDEX or TYPE:INDEX:SUBINDEX. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

enum { ZONE_NAME_SIZE = 48 };

/*
 * Of the zone that the first `length` characters of an entry stand for. If it cannot be read, it is
 * empty, and `why_not` says so.
 */
static void read_name(char *name, const char *entry, int length, char *why_not)
{
    int error =
        metrihost_read_text(name, ZONE_NAME_SIZE, POWERCAP_FOLDER "/%.*s/name", length, entry);
    if (!error && name[0])
        return;
    name[0] = '\0';
    snprintf(why_not, REASON_SIZE, "cannot read " POWERCAP_FOLDER "/%.*s/name; %s", length, entry,
             error == -EACCES
                 ? "give this user permission to read that folder and its files"
                 : "a container may hide it, so mount /sys/devices/virtual/powercap there");
}

/* Takes "PREFIX" and a number off the front of `*text`. */
static bool take_number(const char **text, const char *prefix, int *number)
{
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0 || !strspn(*text + length, "0123456789"))
        return false;
    char *end;
    *number = strtol(*text + length, &end, 10);
    *text = end;
    return true;
}

static bool parse_package(const char *name, struct zone *zone)
{
    if (!take_number(&name, "package-", &zone->package))
        return false;
    take_number(&name, "-die-", &zone->die);
    return !*name;
}

/* `subzone` is NULL for a zone at the top. */
static enum zone_part classify(const char *top, const char *subzone, struct zone *zone)
{
    if (!top[0] || (subzone && !subzone[0]))
        return PART_UNNAMED;
    if (!parse_package(top, zone))
        return !subzone && name_matches(top, "psys*") ? PART_PSYS : PART_OTHER;
    return !subzone                         ? PART_PACKAGE
           : strcmp(subzone, "dram") == 0   ? PART_DRAM
           : strcmp(subzone, "core") == 0   ? PART_CORE
           : strcmp(subzone, "uncore") == 0 ? PART_UNCORE
                                            : PART_OTHER;
}

static void add_zone(struct zones *zones, const char *entry)
{
    char top[ZONE_NAME_SIZE], subzone[ZONE_NAME_SIZE] = "", name[NAME_SIZE], path[PATH_MAX];
    const char *subindex = strchrnul(strchr(entry, ':') + 1, ':');
    char why_unnamed[REASON_SIZE];
    if (*subindex)
        read_name(subzone, entry, strlen(entry), why_unnamed);
    read_name(top, entry, subindex - entry, why_unnamed);

    struct zone zone = {.die = NO_DIE, .second_route = name_matches(entry, "intel-rapl-mmio:*")};
    zone.part = classify(top, *subindex ? subzone : NULL, &zone);
    zone.one_core = zone.part == PART_CORE;
    if (zone.part == PART_UNNAMED && zone.second_route)
        return;
    snprintf(name, sizeof name, "%s%s%s", top, *subindex ? "/" : "", subzone);
    snprintf(path, sizeof path, POWERCAP_FOLDER "/%s/energy_uj", entry);
    zone.sensor = attribute_sensor_new(NULL, zone.part == PART_UNNAMED ? entry : name, path,
                                       POWERCAP_FOLDER "/intel-rapl*:*/energy_uj");
    if (zone.sensor && zone.part == PART_UNNAMED) {
        sensor_refuse(zone.sensor, why_unnamed);
    } else if (zone.sensor) {
        /* It stays RANGE_UNKNOWN if this fails. */
        metrihost_read_u64(&zone.sensor->counter.range_uj,
                           POWERCAP_FOLDER "/%s/max_energy_range_uj", entry);
    }
    zones_add(zones, zone);
}

void powercap_find_zones(struct zones *zones)
{
    glob_t folders = find_paths(POWERCAP_FOLDER "/intel-rapl{,-mmio}:*");
    for (size_t i = 0; i < folders.gl_pathc; i++)
        add_zone(zones, basename(folders.gl_pathv[i]));
    globfree(&folders);
}
