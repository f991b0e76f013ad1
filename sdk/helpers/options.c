/* No strtod and no toupper here: the measured program may have set any locale. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <metrihost/helpers.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static const char DIGITS[] = "0123456789";

struct option {
    char variable[256];
    const char *text; /* NULL if it is unset or empty */
};

static struct option find_option(const char *plugin, const char *name)
{
    struct option option;
    snprintf(option.variable, sizeof option.variable, "SCOREP_METRIC_%s_%s", plugin, name);
    for (char *c = option.variable; *c; c++)
        if (*c >= 'a' && *c <= 'z')
            *c += 'A' - 'a';
    option.text = getenv(option.variable);
    if (option.text && !*option.text)
        option.text = NULL;
    return option;
}

const char *metrihost_option_text(const char *plugin, const char *name, const char *otherwise)
{
    const char *text = find_option(plugin, name).text;
    return text ? text : otherwise;
}

int metrihost_option_u64(const char *plugin, const char *name, uint64_t *value)
{
    struct option option = find_option(plugin, name);
    if (!option.text)
        return 0;
    errno = 0;
    uint64_t number = strtoull(option.text, NULL, 10);
    if (errno || option.text[strspn(option.text, DIGITS)])
        return metrihost_fail("%s is '%s'; set it to a whole number from 0 to %" PRIu64,
                              option.variable, option.text, UINT64_MAX);
    *value = number;
    return 0;
}

int metrihost_option_bool(const char *plugin, const char *name, bool *value)
{
    static const char *const words[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    struct option option = find_option(plugin, name);
    if (!option.text)
        return 0;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(option.text, words[i]) == 0) {
            *value = i % 2;
            return 0;
        }
    }
    return metrihost_fail("%s is '%s'; set it to yes or no", option.variable, option.text);
}

/* Returns what follows the number, or NULL if there is none. */
static const char *scan_decimal(const char *text, double *number)
{
    double digits = 0, divisor = 1;
    bool has_digit = false, has_point = false;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && !has_point); text++) {
        if (*text == '.') {
            has_point = true;
            continue;
        }
        has_digit = true;
        digits = 10 * digits + (*text - '0');
        divisor *= has_point ? 10 : 1;
    }
    *number = digits / divisor;
    return has_digit ? text + strspn(text, " ") : NULL;
}

int metrihost_option_duration(const char *plugin, const char *name, uint64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};
    struct option option = find_option(plugin, name);
    if (!option.text)
        return 0;
    double number;
    const char *unit = scan_decimal(option.text, &number);
    for (size_t i = 0; unit && i < COUNT_OF(units); i++) {
        double rounded = number * units[i].ns + 0.5;
        if (strcmp(unit, units[i].name) == 0 && rounded >= 1 && rounded < (double)INT64_MAX) {
            *ns = (uint64_t)rounded;
            return 0;
        }
    }
    return metrihost_fail("%s is '%s'; set it to a time above 0, like 100us, 10ms or 2.5s",
                          option.variable, option.text);
}
