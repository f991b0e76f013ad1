#include "analysis/tally.h"

#include <math.h>

#include "common/clock.h"

static uint64_t scale_ns(size_t scale)
{
    return 100 * NS_PER_MS << scale;
}

void power_add(struct power *power, uint64_t ns, double joules)
{
    power->readings++;
    power->moves += joules != 0;
    power->ns += ns;
    power->scales[0].ns += ns;
    power->scales[0].joules += joules;
    /* An average ends at a move, so that a counter which pauses and catches up shows no peak. */
    for (size_t i = 0; joules != 0 && i < POWER_SCALES && power->scales[i].ns >= scale_ns(i); i++) {
        __auto_type scale = &power->scales[i];
        scale->peak = fmax(scale->peak, scale->joules / (double)scale->ns * NS_PER_S);
        if (i + 1 < POWER_SCALES) {
            scale[1].ns += scale->ns;
            scale[1].joules += scale->joules;
        }
        scale->ns = 0;
        scale->joules = 0;
    }
}

double power_step(const struct power *power)
{
    return power->moves ? (double)power->ns / (double)power->moves / NS_PER_S : 0;
}

double power_peak(const struct power *power, double least_seconds, double *seconds)
{
    for (size_t i = 0; i < POWER_SCALES && power->scales[i].peak > 0; i++) {
        *seconds = fmax((double)scale_ns(i) / NS_PER_S, power_step(power));
        if (*seconds >= least_seconds)
            return power->scales[i].peak;
    }
    return *seconds = NAN;
}
