/* The parts of the rapl plugin. */
#pragma once

#include "../sensors/sensors.h"

/* Names RAPL's counters, drops those that repeat another, and picks the parts of the total. */
enum zone_part {
    PART_PACKAGE,
    PART_DRAM,
    PART_CORE,
    PART_UNCORE,
    PART_PSYS,
    PART_OTHER,   /* has a name that we do not know */
    PART_UNNAMED, /* has a name that cannot be read, so the total may need it */
};

enum { NO_DIE = -1 };

#define WRONG_DRAM_UNIT                                                                            \
    "it reads 4 times too low: this kernel gives Sapphire Rapids DRAM the unit of older Xeons; "   \
    "update the kernel"

/* A counter as a route found it. */
struct zone {
    struct sensor *sensor; /* zones_settle gives it its quantity, and its name if it has none */
    enum zone_part part;
    int package, die;
    bool second_route; /* stands in only where the first has nothing readable */
    bool one_core;     /* on AMD, it reads a single core */
};

struct zones {
    struct zone *items;
    size_t count;
    size_t readable, refused; /* parts of the total, once they are settled */
};

/* Takes the sensor over; NULL means that memory ran out. */
void zones_add(struct zones *zones, struct zone zone);
void zones_free(struct zones *zones);
/* Names and probes them. */
void zones_settle(struct zones *zones);
/*
 * Takes from the route that was not chosen what the total would otherwise lack unnoticed, the
 * ranges, and its doubts about DRAM: a wrong unit, which only several of the PMU's readings show.
 */
void zones_learn_from(struct zones *zones, struct zones *others);
/* Moves them to the catalog. */
void zones_publish(struct zones *zones);

/* The kernel's two ways to RAPL. */
void powercap_find_zones(struct zones *zones);
void pmu_find_zones(struct zones *zones);

/* Adds a sensor to the catalog for each core that the `power_core` PMU counts. */
void pmu_add_cores(void);

/* Then psys opens only if it is seen to move. That takes too long for a run's start. */
extern bool pmu_distrusts_psys;

/* Ask only when it matters: on older kernels, opening /proc/cpuinfo takes 10 ms. */

/* Hygon's CPUs count as AMD's. */
enum vendor { VENDOR_UNKNOWN, VENDOR_INTEL, VENDOR_AMD };

enum vendor processor_vendor(void);
/* Or Emerald Rapids, which has the same units. */
bool processor_is_sapphire_rapids(void);
