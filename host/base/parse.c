#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/memory.h"

static const struct {
    const char *name;
    double ns;
} units[] = {
    {"ns", 1},  {"us", 1e3},  {"\u00b5s", 1e3}, {"\u03bcs", 1e3}, {"ms", 1e6},
    {"s", 1e9}, {"sec", 1e9}, {"m", 60e9},      {"min", 60e9},    {"h", 3600e9},
};

static const double LONGEST_NS = 366 * 24 * 3600e9;

int parse_duration(const char *text, uint64_t *ns)
{
    char *unit;
    double number = strtod(text, &unit);
    /* strtod also takes signs, hexadecimal, "inf" and "nan". */
    if (unit == text || !(isdigit((unsigned char)*text) || *text == '.') || strpbrk(text, "xX"))
        return fail(EINVAL, "'%s' is not a time; write one like 100us, 10ms or 2.5s", text);
    if (*unit == ',')
        return fail(EINVAL, "'%s' has a comma; write a decimal point, as in 2.5s", text);
    unit += strspn(unit, " ");
    if (!*unit && number == 0) {
        *ns = 0;
        return 0;
    }
    if (!*unit)
        return fail(EINVAL, "'%s' has no unit; write %sms or %ss, for example", text, text, text);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) != 0)
            continue;
        if (number * units[i].ns > LONGEST_NS)
            return fail(ERANGE, "'%s' is over a year; give a shorter time", text);
        *ns = (uint64_t)(number * units[i].ns + 0.5); // NOLINT(bugprone-incorrect-roundings)
        return 0;
    }
    return fail(EINVAL, "'%s' has an unknown unit; use ns, us, ms, s, m or h", text);
}

int parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || number < min || number > max)
        return fail(EINVAL, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, min,
                    max);
    *count = number;
    return 0;
}
