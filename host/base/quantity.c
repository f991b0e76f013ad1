#include "base/quantity.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/decimal.h"
#include "base/memory.h"

enum prefixes { NONE, DECIMAL, SMALL_ONLY, LARGE_ONLY, BINARY };

struct unit {
    const char *spelling; /* as in a trace */
    const char *symbol;
    enum prefixes prefixes;
    double factor;
};

static const struct unit units[] = {
    {"", "", NONE, 1},
    {"#", "", NONE, 1},
    {"1", "", NONE, 1},
    {"count", "", NONE, 1},
    {"s", "s", SMALL_ONLY, 1},
    {"ms", "s", SMALL_ONLY, 1e-3},
    {"us", "s", SMALL_ONLY, 1e-6},
    {"usec", "s", SMALL_ONLY, 1e-6},
    {"ns", "s", SMALL_ONLY, 1e-9},
    {"J", "J", DECIMAL, 1},
    {"Joules", "J", DECIMAL, 1},
    {"mJ", "J", DECIMAL, 1e-3},
    {"uJ", "J", DECIMAL, 1e-6},
    {"W", "W", DECIMAL, 1},
    {"mW", "W", DECIMAL, 1e-3},
    {"Hz", "Hz", DECIMAL, 1},
    {"MHz", "Hz", DECIMAL, 1e6},
    {"V", "V", DECIMAL, 1},
    {"A", "A", DECIMAL, 1},
    {"B", "B", BINARY, 1},
    {"bytes", "B", BINARY, 1},
    {"Bytes", "B", BINARY, 1},
    {"KiB", "B", BINARY, 1024},
    {"MiB", "B", BINARY, 1 << 20},
};

static struct unit find_unit(const char *spelling)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(spelling, units[i].spelling) == 0)
            return units[i];
    return (struct unit){spelling, spelling, NONE, 1};
}

static struct quantity with_commas(__int128 value)
{
    struct quantity quantity = {0};
    char digits[DECIMAL_SIZE], *to = quantity.number;
    const char *end = decimal_integer(digits, value);
    for (const char *from = digits; from < end;) {
        *to++ = *from++;
        if (from[-1] != '-' && from < end && (end - from) % 3 == 0)
            *to++ = ',';
    }
    return quantity;
}

static struct quantity four_digits(double value, bool may_be_whole)
{
    struct quantity quantity = {0};
    double size = fabs(value);
    bool is_whole = value == 0 || size >= 999.95 || (may_be_whole && value == round(value));
    if (is_whole && size < 1e18)
        return with_commas(llround(value));
    snprintf(quantity.number, sizeof quantity.number, "%#.4g", value);
    return quantity;
}

static struct quantity with_unit(struct quantity quantity, const char *prefix, const char *symbol,
                                 const char *suffix)
{
    snprintf(quantity.unit, sizeof quantity.unit, "%s%.32s%s", prefix, symbol, suffix);
    snprintf(quantity.text, sizeof quantity.text, "%s%s%s", quantity.number,
             *quantity.unit ? " " : "", quantity.unit);
    return quantity;
}

static struct quantity express(double value, struct unit unit, const char *suffix)
{
    static const char *const large[] = {"", "k", "M", "G", "T", "P", "E"};
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    static const char *const small[] = {"", "m", "u", "n"};
    value *= unit.factor;
    if (!isfinite(value))
        return with_unit((struct quantity){.number = "-"}, "", "", "");

    const char *prefix = "";
    double step = unit.prefixes == BINARY ? 1024 : 1000;
    bool grows = unit.prefixes != NONE && unit.prefixes != SMALL_ONLY;
    for (size_t i = 1; grows && i < COUNT_OF(large) && fabs(value) >= step - 0.05; i++) {
        value /= step;
        prefix = unit.prefixes == BINARY ? binary[i] : large[i];
    }
    bool shrinks =
        !*prefix && value != 0 && (unit.prefixes == DECIMAL || unit.prefixes == SMALL_ONLY);
    for (size_t i = 1; shrinks && i < COUNT_OF(small) && fabs(value) < 0.99995; i++) {
        value *= 1000;
        prefix = small[i];
    }
    bool may_be_whole = !*prefix && unit.prefixes != DECIMAL && unit.prefixes != SMALL_ONLY;
    return with_unit(four_digits(value, may_be_whole), prefix, unit.symbol, suffix);
}

struct quantity quantity_of(double value, const char *unit)
{
    return express(value, find_unit(unit), "");
}

struct quantity quantity_rough(double value, const char *spelling)
{
    struct unit unit = find_unit(spelling);
    if (!*unit.symbol)
        unit.prefixes = LARGE_ONLY;
    return express(value, unit, "");
}

struct quantity quantity_trimmed(struct quantity quantity)
{
    char *point = strchr(quantity.number, '.');
    if (!point || strchr(point, 'e'))
        return quantity;
    char *end = point + strlen(point);
    while (end[-1] == '0')
        end--;
    *(end - 1 == point ? point : end) = '\0';
    const struct quantity before = quantity;
    return with_unit(quantity, "", before.unit, "");
}

struct quantity quantity_whole(__int128 value, const char *spelling)
{
    struct unit unit = find_unit(spelling);
    if (unit.prefixes != NONE)
        return express((double)value, unit, "");
    return with_unit(with_commas(value), "", unit.symbol, "");
}

struct quantity quantity_rate(double value, const char *spelling)
{
    struct unit unit = find_unit(spelling);
    if (strcmp(unit.symbol, "J") == 0)
        return quantity_of(value * unit.factor, "W");
    if (strcmp(unit.symbol, "s") == 0)
        return quantity_percent(100 * value * unit.factor);
    if (!*unit.symbol)
        unit.prefixes = LARGE_ONLY;
    return express(value, unit, "/s");
}

struct quantity quantity_percent(double percent)
{
    struct quantity quantity = {0};
    if (!(fabs(percent) < 1e6))
        return quantity_of(percent, "%");
    snprintf(quantity.number, sizeof quantity.number, "%.1f", percent);
    return with_unit(quantity, "", "%", "");
}
