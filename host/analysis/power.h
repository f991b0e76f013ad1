/*
 * Power from an energy counter. The counter moves in steps, so a short interval holds one step too
 * many or too few, and shows a spike that never was. Power is only taken over many steps.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { POWER_SCALES = 10 };

/* Zeroed, it has seen nothing. */
struct power {
    uint64_t readings, moves; /* steps, and those that were not zero */
    uint64_t ns;
    /* Averages over 100 ms, 200 ms, 400 ms and so on. */
    struct {
        uint64_t ns;
        double joules, peak;
    } scales[POWER_SCALES];
};

void power_add(struct power *power, uint64_t ns, double joules);

/* The mean time between the counter's moves, in seconds. */
double power_step(const struct power *power);

/* The highest mean over at least `least_seconds`, with that time in `*seconds`. Or both NaN. */
double power_peak(const struct power *power, double least_seconds, double *seconds);
