#include "spec.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *spelling;
    bool is_exact; /* mW is not MW */
    struct meter_unit unit;
} UNITS[] = {
    {"W", false, {METER_POWER, 1, "W"}},
    {"watt", false, {METER_POWER, 1, "W"}},
    {"watts", false, {METER_POWER, 1, "W"}},
    {"dW", true, {METER_POWER, 0.1, "W"}},
    {"mW", true, {METER_POWER, 1e-3, "W"}},
    {"mw", true, {METER_POWER, 1e-3, "W"}},
    {"uW", false, {METER_POWER, 1e-6, "W"}},
    {"\u00b5W", false, {METER_POWER, 1e-6, "W"}},
    {"kW", false, {METER_POWER, 1e3, "W"}},
    {"MW", true, {METER_POWER, 1e6, "W"}},
    {"J", false, {METER_ENERGY, 1, "J"}},
    {"joule", false, {METER_ENERGY, 1, "J"}},
    {"joules", false, {METER_ENERGY, 1, "J"}},
    {"Ws", false, {METER_ENERGY, 1, "J"}},
    {"mJ", true, {METER_ENERGY, 1e-3, "J"}},
    {"uJ", false, {METER_ENERGY, 1e-6, "J"}},
    {"\u00b5J", false, {METER_ENERGY, 1e-6, "J"}},
    {"kJ", false, {METER_ENERGY, 1e3, "J"}},
    {"MJ", true, {METER_ENERGY, 1e6, "J"}},
    {"Wmin", false, {METER_ENERGY, 60, "J"}},
    {"Wh", false, {METER_ENERGY, 3600, "J"}},
    {"mWh", true, {METER_ENERGY, 3.6, "J"}},
    {"uWh", false, {METER_ENERGY, 3.6e-3, "J"}},
    {"kWh", false, {METER_ENERGY, 3.6e6, "J"}},
    {"MWh", true, {METER_ENERGY, 3.6e9, "J"}},
    {"degC", false, {METER_LEVEL, 1, "degC"}},
    {"\u00b0C", false, {METER_LEVEL, 1, "degC"}},
    {"C", true, {METER_LEVEL, 1, "degC"}},
    {"degrees", false, {METER_LEVEL, 1, "degC"}},
    {"mdegC", true, {METER_LEVEL, 1e-3, "degC"}},
    {"V", true, {METER_LEVEL, 1, "V"}},
    {"volts", false, {METER_LEVEL, 1, "V"}},
    {"mV", true, {METER_LEVEL, 1e-3, "V"}},
    {"A", true, {METER_LEVEL, 1, "A"}},
    {"amps", false, {METER_LEVEL, 1, "A"}},
    {"mA", true, {METER_LEVEL, 1e-3, "A"}},
};

struct meter_unit meter_unit_of(const char *text, size_t length)
{
    for (size_t i = 0; i < sizeof UNITS / sizeof *UNITS; i++)
        if (strlen(UNITS[i].spelling) == length &&
            (UNITS[i].is_exact ? strncmp : strncasecmp)(UNITS[i].spelling, text, length) == 0)
            return UNITS[i].unit;
    return (struct meter_unit){.kind = METER_LEVEL, .scale = 1};
}

static bool copy_word(char word[METER_WORD_SIZE], const char *from, const char *to)
{
    if (from == to || to - from >= METER_WORD_SIZE)
        return false;
    *(char *)mempcpy(word, from, (size_t)(to - from)) = '\0';
    return true;
}

static bool is_name(const char *name)
{
    for (const char *c = name; *c; c++)
        if (*c & 0x80 || !(isalnum(*c) || *c == '_' || *c == '-'))
            return false;
    return isalpha(*name);
}

const char *meter_spec_parse(struct meter_spec *spec, const char *text, size_t length)
{
    *spec = (struct meter_spec){0};
    const char *end = text + length, *colon = memchr(text, ':', length);
    if (!colon)
        return "it lacks a unit; write NAME:UNIT, such as wall:W";
    const char *at = memchr(colon, '@', (size_t)(end - colon));
    if (!copy_word(spec->name, text, colon) || !is_name(spec->name))
        return "a name has up to 63 letters, digits, '_' and '-', and begins with a letter";
    if (strcmp(spec->name, "energy") == 0)
        return "`energy` names the total; call the meter `wall`, say, and add --energy-from wall";
    if (!copy_word(spec->typed_unit, colon + 1, at ? at : end))
        return "give a unit after the colon, such as W, mW, J, Wh or degC";
    if (at && !copy_word(spec->field, at + 1, end))
        return "after '@', give the name or the number of a field, in up to 63 bytes";
    spec->unit = meter_unit_of(spec->typed_unit, strlen(spec->typed_unit));
    return NULL;
}

const char *meter_spec_unit(const struct meter_spec *spec)
{
    return spec->unit.symbol ? spec->unit.symbol : spec->typed_unit;
}
