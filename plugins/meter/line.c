#include "line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "../support/support.h"

enum { MOST_NUMBERS = 128, NUMBER_SIZE = 40 };
#define DIGITS "0123456789"
#define SEPARATORS " \t,;|"

/* A number that stands by itself: not in a word, a date, a time of day or an address. */
struct line_number {
    const char *begin, *end;
    double value;
};

struct line_numbers {
    struct line_number items[MOST_NUMBERS];
    size_t count;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return c & 0x80 || isalpha(c) || c == '_';
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_letter(text[length]) || text[length] == '%')
        length++;
    return length;
}

static const char *unit_after(const char *number_end)
{
    /* `ipmitool sensor` has the unit in a field of its own. */
    return number_end + strspn(number_end, " \t|'");
}

/* "45,2 W", but not "230,45,2 W" or "1,234 W". */
static bool is_decimal_comma(const char *line, const char *comma)
{
    size_t digits = strspn(comma + 1, DIGITS);
    return (digits == 1 || digits == 2) && word_length(unit_after(comma + 1 + digits)) &&
           strchr(line, ',') == comma;
}

static const char *end_of_number(const char *line, const char *at)
{
    at += *at == '-' || *at == '+';
    at += strspn(at, DIGITS);
    if (*at == '.' || (*at == ',' && is_decimal_comma(line, at)))
        at += 1 + strspn(at + 1, DIGITS);
    if (*at != 'e' && *at != 'E')
        return at;
    const char *exponent = at + 1 + (at[1] == '-' || at[1] == '+');
    return is_digit(*exponent) ? exponent + strspn(exponent, DIGITS) : at;
}

static bool begins_number(const char *at)
{
    at += *at == '-' || *at == '+';
    return is_digit(at[*at == '.']);
}

static double value_of(const char *begin, const char *end)
{
    char text[NUMBER_SIZE];
    *(char *)mempcpy(text, begin, (size_t)(end - begin)) = '\0';
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    return parse_scale(text);
}

static bool goes_on_as_time(const char *at)
{
    return *at && strchr(":-/.T", *at) && is_digit(at[1]);
}

static void find_numbers(const char *line, struct line_numbers *numbers)
{
    numbers->count = 0;
    for (const char *at = line; *at && numbers->count < MOST_NUMBERS;) {
        if (is_letter(*at)) {
            while (is_letter(*at) || is_digit(*at))
                at++;
        } else if (!begins_number(at)) {
            at++;
        } else {
            const char *begin = at;
            at = end_of_number(line, at);
            if (goes_on_as_time(at))
                at += strspn(at, DIGITS ":-/.TZ+");
            else if (at - begin < NUMBER_SIZE)
                numbers->items[numbers->count++] =
                    (struct line_number){begin, at, value_of(begin, at)};
        }
    }
}

/* What turns a number with this unit after it into the user's unit; 0 if it is another. */
static double factor_of(const struct meter_spec *spec, const struct line_number *number)
{
    const char *word = unit_after(number->end);
    size_t length = word_length(word);
    if (word[length] == '=')
        return 0; /* the next number's key, as in V=230 W=45 */
    if (length == strlen(spec->typed_unit) && strncmp(word, spec->typed_unit, length) == 0)
        return 1;
    struct meter_unit unit = meter_unit_of(word, length);
    bool fits = unit.symbol && spec->unit.symbol && strcmp(unit.symbol, spec->unit.symbol) == 0;
    return fits ? unit.scale / spec->unit.scale : 0;
}

/* Whether the number is the value of `key`, as in "key": 5, key=5 or key 5. */
static bool has_key(const char *line, const struct line_number *number, const char *key)
{
    const char *end = number->begin;
    while (end > line && strchr(" \t\"':=|", end[-1]))
        end--;
    size_t length = strlen(key);
    if ((size_t)(end - line) < length)
        return false;
    const char *begin = end - length;
    return strncasecmp(begin, key, length) == 0 && (begin == line || !is_letter(begin[-1]));
}

static const struct line_number *find_key(const char *line, const struct line_numbers *numbers,
                                          const char *key)
{
    for (size_t i = 0; i < numbers->count; i++)
        if (has_key(line, &numbers->items[i], key))
            return &numbers->items[i];
    return NULL;
}

/* "1,234 W" is a thousand times "1,234 W" elsewhere. */
static bool may_be_grouped(const char *line, const struct line_number *number)
{
    return number->begin - line >= 2 && number->begin[-1] == ',' && is_digit(number->begin[-2]) &&
           strspn(number->begin, DIGITS) == 3;
}

static const struct line_number *find_unit(const struct meter_spec *spec, const char *line,
                                           const struct line_numbers *numbers, const char *from)
{
    for (const struct line_number *at = numbers->items; at < numbers->items + numbers->count; at++)
        if (at->begin >= from && factor_of(spec, at))
            return may_be_grouped(line, at) ? NULL : at;
    return NULL;
}

/* As Shelly's and Tasmota's plugs, NUT and the like name their values. */
static const struct line_number *find_usual_key(const struct meter_spec *spec, const char *line,
                                                const struct line_numbers *numbers)
{
    static const char *const KEYS[][8] = {
        [METER_POWER] = {"apower", "act_power", "active_power_w", "realpower", "power", "watts",
                         "PowerConsumedWatts"},
        [METER_ENERGY] = {"total", "energy", "joules"},
        [METER_LEVEL] = {NULL},
    };
    const struct line_number *found = find_key(line, numbers, spec->name);
    for (const char *const *key = KEYS[spec->unit.kind]; !found && *key; key++)
        found = find_key(line, numbers, *key);
    return found ? found : find_key(line, numbers, spec->typed_unit);
}

/* It has another unit; or a comma follows that may be a decimal mark, with no unit to tell. */
static bool is_in_doubt(const struct line_number *number)
{
    const char *word = unit_after(number->end);
    size_t length = word_length(word);
    return (number->end[0] == ',' && is_digit(number->end[1])) ||
           (meter_unit_of(word, length).symbol && word[length] != '=');
}

/* A number alone on its line, perhaps after a time. */
static const struct line_number *find_lone(const char *line, const struct line_numbers *numbers)
{
    const double EARLIEST_UNIX_TIME = 1e9;
    bool has_unix_time = numbers->count == 2 && numbers->items->value > EARLIEST_UNIX_TIME;
    if (numbers->count != 1U + has_unix_time || line[strspn(line, DIGITS SEPARATORS "+-.eE:/TZ\"")])
        return NULL;
    const struct line_number *last = &numbers->items[numbers->count - 1];
    bool is_alone = !last->end[strspn(last->end, SEPARATORS "\"")] &&
                    (last->begin == line || strchr(SEPARATORS "\"", last->begin[-1]));
    return is_alone ? last : NULL;
}

static const struct line_number *find_column(const char *line, const struct line_numbers *numbers,
                                             unsigned long column)
{
    const char *separators = strpbrk(line, ",;|") ? ",;|" : " \t";
    const char *at = line + strspn(line, " \t");
    for (; column > 1 && *at; column--) {
        at += strcspn(at, separators);
        at += *at != '\0';
        at += strspn(at, " \t");
    }
    for (size_t i = 0; i < numbers->count; i++)
        if (numbers->items[i].begin >= at && numbers->items[i].begin < at + strcspn(at, separators))
            return &numbers->items[i];
    return NULL;
}

static const struct line_number *find_field(const struct meter_spec *spec, const char *line,
                                            const struct line_numbers *numbers)
{
    if (!spec->field[strspn(spec->field, DIGITS)])
        return find_column(line, numbers, strtoul(spec->field, NULL, 10));
    const struct line_number *found = find_key(line, numbers, spec->field);
    const char *named = strcasestr(line, spec->field);
    return found || !named ? found : find_unit(spec, line, numbers, named);
}

/* The words before the first number or separator of fields, such as "PS1 Input Power". */
static void take_label(const char *line, const struct line_numbers *numbers,
                       char label[LINE_LABEL_SIZE])
{
    const char *begin = line + strspn(line, DIGITS SEPARATORS ":-/.");
    size_t length = 0;
    if (!is_digit(*line))
        for (const char *at = begin;
             at < numbers->items->begin && !strchr(":=|{", *at) && length + 1 < LINE_LABEL_SIZE;
             at++)
            label[length++] = *at;
    while (length && !is_letter(label[length - 1]) && !is_digit(label[length - 1]))
        length--;
    label[length] = '\0';
}

/* `date` and syslog begin a line with words that change. */
static bool begins_with_date(const char *label)
{
    struct tm unused;
    const char *rest = strptime(label, "%a", &unused);
    rest = strptime(rest ? rest : label, " %b", &unused);
    return rest && !*rest;
}

static bool has_usual_label(struct line_reader *reader, const char *line,
                            const struct line_numbers *numbers)
{
    char label[LINE_LABEL_SIZE];
    take_label(line, numbers, label);
    if (begins_with_date(label))
        label[0] = '\0';
    if (!reader->has_label)
        memcpy(reader->label, label, strlen(label) + 1);
    reader->has_label = true;
    if (strcmp(label, reader->label) == 0)
        return true;
    if (!reader->other_label[0])
        memcpy(reader->other_label, label, strlen(label) + 1);
    return false;
}

bool line_read(struct line_reader *reader, const char *line, double *reading)
{
    const struct meter_spec *spec = reader->spec;
    struct line_numbers numbers;
    find_numbers(line, &numbers);
    if (!numbers.count)
        return false;
    const struct line_number *found;
    if (spec->field[0]) {
        found = find_field(spec, line, &numbers);
    } else {
        found = find_unit(spec, line, &numbers, line);
        if (!found && (found = find_usual_key(spec, line, &numbers)) && is_in_doubt(found))
            return false;
        if (!found)
            found = find_lone(line, &numbers);
    }
    if (!found || !has_usual_label(reader, line, &numbers))
        return false;
    double factor = factor_of(spec, found);
    *reading = factor ? found->value * factor : found->value;
    return true;
}

void line_clean(char *line)
{
    char *to = line;
    for (const char *at = line; *at; at++) {
        size_t code = at[0] == '\033' && at[1] == '[' ? 2 + strspn(at + 2, DIGITS ";") : 0;
        if (code && at[code])
            at += code;
        else
            *to++ = (char)(iscntrl((unsigned char)*at) && *at != '\t' ? '?' : *at);
    }
    *to = '\0';
}
