/* All the energy that a node used while a call lasted. */
#pragma once

#include "analysis/regions/curve.h"

/* Zeroed, it knows no energy. */
struct call_energy {
    ARRAY(struct curve) curves; /* of each total */
    struct curve *current;      /* of the chosen host, or NULL */
};

int call_energy_read(struct call_energy *energy, struct trace *trace);
void call_energy_free(struct call_energy *energy);

void call_energy_choose(struct call_energy *energy, const char *host);
/* Interpolated between readings. NaN if unknown. */
double call_energy_between(struct call_energy *energy, uint64_t from, uint64_t to);
