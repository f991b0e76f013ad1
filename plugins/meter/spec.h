/* What the user says of a meter: NAME:UNIT[@FIELD]. The host links this too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { METER_WORD_SIZE = 64 };

/* After the name of a meter of power, it names the joules. */
#define METER_ENERGY_SUFFIX "/energy"

enum meter_kind { METER_LEVEL, METER_POWER, METER_ENERGY };

struct meter_unit {
    enum meter_kind kind;
    double scale;       /* to watts or joules; 1 for a level */
    const char *symbol; /* as it is stored: "W", "J", "degC"; NULL for a unit that is not known */
};

struct meter_spec {
    char name[METER_WORD_SIZE];
    char typed_unit[METER_WORD_SIZE];
    char field[METER_WORD_SIZE]; /* which number of a line, or which column; may be empty */
    struct meter_unit unit;
};

/* Takes symbols and words, such as "kWh" and "Watts". Any other unit is a level's. */
struct meter_unit meter_unit_of(const char *text, size_t length);

/* Returns NULL, or what is wrong with the first `length` bytes of `text`. */
const char *meter_spec_parse(struct meter_spec *spec, const char *text, size_t length);

/* The unit of the meter's own metric. */
const char *meter_spec_unit(const struct meter_spec *spec);
