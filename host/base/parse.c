#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "common/fail.h"

/* Patterns for fnmatch. */
static const struct {
    const char *names;
    double ns;
} units[] = {
    {"@(ns|nsec?(s)|nanosecond?(s))", 1},
    {"@(us|\u00b5s|\u03bcs|usec?(s)|microsecond?(s))", 1e3},
    {"@(ms|msec?(s)|millisecond?(s))", 1e6},
    {"@(s|sec?(s)|second?(s))", 1e9},
    {"@(m|min?(s)|minute?(s))", 60e9},
    {"@(h|hr?(s)|hour?(s))", 3600e9},
    {"@(d|day?(s))", 24 * 3600e9},
};

static const double LONGEST_NS = 366 * 24 * 3600e9;

/* Returns 0 if the text names no unit. */
static double ns_of_unit(const char *text, size_t length)
{
    char name[16];
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_matches_any_case(name, units[i].names))
            return units[i].ns;
    return 0;
}

/* "1h 30m": numbers with ever smaller units. */
static int add_up_parts(const char *text, double *ns)
{
    double larger = INFINITY;
    const char *at = text;
    do {
        char *unit;
        double number = strtod(at, &unit);
        /* strtod also takes signs, hexadecimal, "inf" and "nan". */
        if (unit == at || !(isdigit((unsigned char)*at) || *at == '.') || strpbrk(at, "xX"))
            return fail(EINVAL, "'%s' is not a time; write one like 100us, 10ms or 2.5s", text);
        if (*unit == ',')
            return fail(EINVAL, "'%s' has a comma; write a decimal point, as in 2.5s", text);
        unit += strspn(unit, " ");
        if (!*unit && number == 0 && at == text)
            return 0;
        if (!*unit)
            return fail(EINVAL, "'%s' has no unit; write %sms or %ss, for example", text, text,
                        text);
        size_t length = strcspn(unit, " .0123456789");
        double scale = ns_of_unit(unit, length);
        if (scale == 0)
            return fail(EINVAL, "'%s' has an unknown unit; use ns, us, ms, s, m, h or d", text);
        if (scale >= larger)
            return fail(EINVAL, "'%s' is not a time; put larger units first, as in 1m30s", text);
        *ns += number * scale;
        larger = scale;
        at = unit + length + strspn(unit + length, " ");
    } while (*at);
    return 0;
}

/* "01:30:00", and with days before it as Slurm writes them: "2-12:00:00". */
static int read_clock_time(const char *text, double *ns)
{
    static const double seconds[] = {24 * 3600, 3600, 60, 1};
    if (strlen(text) > 32 ||
        fnmatch("?(+([0-9])-)+([0-9]):[0-5][0-9]:[0-5][0-9]?(.+([0-9]))", text, FNM_EXTMATCH) != 0)
        return fail(EINVAL, "'%s' is not hours:minutes:seconds; write one like 00:01:30 or 1m30s",
                    text);
    for (size_t i = strchr(text, '-') ? 0 : 1; i < COUNT_OF(seconds); i++) {
        char *end;
        *ns += strtod(text, &end) * seconds[i] * 1e9;
        text = end + 1;
    }
    return 0;
}

int parse_duration(const char *text, uint64_t *ns)
{
    double sum = 0;
    int error = strchr(text, ':') ? read_clock_time(text, &sum) : add_up_parts(text, &sum);
    if (error)
        return error;
    if (sum > LONGEST_NS)
        return fail(ERANGE, "'%s' is over a year; give a shorter time", text);
    *ns = (uint64_t)(sum + 0.5); // NOLINT(bugprone-incorrect-roundings)
    return 0;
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
