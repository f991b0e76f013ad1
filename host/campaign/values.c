#include "campaign/document.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "campaign/plan.h"
#include "common/fail.h"

#define DIGITS "0123456789"
#define OR_QUOTE ", or put one value in quotes"

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static bool is_several_numbers(const char *text)
{
    return consists_of(text, DIGITS ".+- \t;") && strpbrk(text, " \t;");
}

/* Sets the ends of "FIRST`between`LAST". */
static bool is_range(const char *text, const char *between, long *first, long *last)
{
    char *end;
    *first = strtol(text, &end, 10);
    if (end == text || !text_starts_with(end += strspn(end, " "), between))
        return false;
    text = end + strlen(between);
    *last = strtol(text, &end, 10);
    return end > text && !*end;
}

/* A number and its unit, as in 1.2GHz. */
struct range_number {
    double value;
    char unit[8];
};

static bool read_number(const char **text, struct range_number *number)
{
    const char *start = *text + strspn(*text, " "), *at = start + (*start == '-');
    size_t digits = strspn(at, DIGITS);
    at += digits;
    size_t decimals = *at == '.' ? strspn(at + 1, DIGITS) : 0;
    at += decimals ? decimals + 1 : 0;
    AUTO_FREE char *copy = xstrndup(start, (size_t)(at - start));
    number->value = strtod(copy, NULL);
    const char *unit = at + strspn(at, " ");
    size_t length = 0;
    while (isalpha((unsigned char)unit[length]) || unit[length] == '%')
        length++;
    if (text_starts_with(unit, "step ") || text_starts_with(unit, "times "))
        length = 0;
    snprintf(number->unit, sizeof number->unit, "%.*s", (int)MIN(length, sizeof number->unit),
             unit);
    *text = unit + length + strspn(unit + length, " ");
    return digits > 0 && digits + decimals <= 15 && length < sizeof number->unit;
}

/* Puts a number into `unit`, as 400MHz into GHz. One without a unit is taken to have it. */
static bool convert(struct range_number *number, const char *unit)
{
    if (!*number->unit || strcmp(number->unit, unit) == 0)
        return true;
    AUTO_FREE char *from = xasprintf("1%s", number->unit), *to = xasprintf("1%s", unit);
    double factor = plan_number_of(from) / plan_number_of(to);
    number->value *= factor;
    return strcasestr(from, "Hz") && strcasestr(to, "Hz") && !isnan(factor);
}

/* "FIRST..LAST step N" or "FIRST..LAST times N". */
static int add_stepped_range(struct strings *values, const char *text, size_t most)
{
    struct range_number first, last, step;
    const char *at = text;
    if (!read_number(&at, &first) || !text_skip(&at, "..") || !read_number(&at, &last))
        return 0;
    bool multiplies = text_skip(&at, "times ");
    if ((!multiplies && !text_skip(&at, "step ")) || !read_number(&at, &step) || *at)
        return fail(EINVAL,
                    "'%s' is no range; write one like 1..4, 1..64 times 2, or "
                    "1.2GHz..2.4GHz step 0.4GHz" OR_QUOTE,
                    text);
    if (!convert(&first, last.unit) || !convert(&step, multiplies ? "" : last.unit))
        return fail(EINVAL, "the range %s mixes units; use one", text);
    double count = multiplies ? log(last.value / first.value) / log(step.value)
                              : (last.value - first.value) / step.value;
    count = floor(count + 1e-9) + 1;
    if (last.value < first.value || step.value <= multiplies ||
        !(count >= 1 && count <= (double)most))
        return fail(EINVAL, "the range %s must rise, and have at most %zu values", text, most);
    for (int i = 0; i < (int)count; i++) {
        double value = multiplies ? first.value * pow(step.value, i) : first.value + i * step.value;
        /* 15 digits hide the noise of arithmetic, but for a sum that should be 0. */
        strings_format(values, "%.15g%s", multiplies ? value : round(value * 1e9) / 1e9 + 0.0,
                       last.unit);
    }
    return 1;
}

static bool has_step(const char *text)
{
    return strstr(text, "..") && (strstr(text, " step ") || strstr(text, " times "));
}

int values_add_range(struct strings *values, const char *text, size_t most)
{
    long first, last;
    if (has_step(text))
        return add_stepped_range(values, text, most);
    if (!is_range(text, "..", &first, &last))
        return 0;
    if (last < first || (unsigned long)last - (unsigned long)first >= most)
        return fail(EINVAL, "the range %s must rise, and have at most %zu values", text, most);
    /* As in a shell's {01..10}. */
    int width = *text == '0' ? (int)strspn(text, DIGITS) : 0;
    for (long step = 0; step <= last - first; step++) {
        strings_format(values, "%0*ld", width, first + step);
    }
    return 1;
}

static int check_only_value(const char *text, bool in_brackets)
{
    static const char *const other_ranges[] = {"-", "\u2013", ":", "to"};
    long first, last;
    if (is_range(text, "..", &first, &last) || has_step(text))
        return 0;
    for (size_t i = 0; i < COUNT_OF(other_ranges); i++)
        if (is_range(text, other_ranges[i], &first, &last) && first < last)
            return fail(EINVAL, "'%s' would be one value; write %ld..%ld for a range" OR_QUOTE,
                        text, first, last);
    if (strchr(text, ','))
        return fail(EINVAL, "write [%s] for several values" OR_QUOTE, text);
    if (is_several_numbers(text) || (in_brackets && strpbrk(text, " \t;")))
        return fail(EINVAL,
                    "'%s' would be one value; write commas between values, as in [1, 2]" OR_QUOTE,
                    text);
    return 0;
}

static int check_dots(const char *text)
{
    long first, last;
    bool has_dots = strstr(text, "..") && consists_of(text, DIGITS ". ") && strcmp(text, "..") != 0;
    if (strcmp(text, "\u2026") == 0 || (has_dots && !is_range(text, "..", &first, &last)))
        return fail(EINVAL,
                    "'%s' is no range; write one like 1..4 or 0.5..2 step 0.5, or list every value",
                    text);
    return 0;
}

/* Decimal commas and commas between thousands show as commas that are spaced unlike the others. */
static int check_commas(yaml_document_t *document, const yaml_node_t *list)
{
    const yaml_node_item_t *items = list->data.sequence.items.start;
    const char *tight[2] = {NULL, NULL};
    bool has_spaced = false, has_thousands = false;
    for (const yaml_node_item_t *item = items + 1; item < list->data.sequence.items.top; item++) {
        const yaml_node_t *left = yaml_document_get_node(document, item[-1]);
        const yaml_node_t *right = yaml_document_get_node(document, item[0]);
        const char *before = document_plain_text(left), *after = document_plain_text(right);
        if (!before || !*before || !after || left->end_mark.line != right->start_mark.line)
            continue;
        if (right->start_mark.index != left->end_mark.index + 1) {
            has_spaced = true;
        } else if (isdigit((unsigned char)before[strlen(before) - 1]) &&
                   isdigit((unsigned char)*after)) {
            tight[0] = before;
            tight[1] = after;
            has_thousands |= strcmp(after, "000") == 0;
        }
    }
    if (tight[0] && (has_spaced || has_thousands))
        return fail(EINVAL,
                    "%s,%s would be two values; write a decimal point, no comma between thousands, "
                    "and a space after each comma between values",
                    tight[0], tight[1]);
    return 0;
}

static int check_items(yaml_document_t *document, const yaml_node_t *list)
{
    bool in_brackets = list->data.sequence.style == YAML_FLOW_SEQUENCE_STYLE, has_number = false;
    const yaml_node_item_t *items = list->data.sequence.items.start;
    const char *several = NULL;
    for (const yaml_node_item_t *item = items; item < list->data.sequence.items.top; item++) {
        const char *text = document_plain_text(yaml_document_get_node(document, *item));
        int error = text ? check_dots(text) : 0;
        if (error)
            return error;
        if (text && in_brackets && list->data.sequence.items.top == items + 1)
            return check_only_value(text, true);
        has_number |= text && consists_of(text, DIGITS ".");
        if (text && is_several_numbers(text))
            several = text;
    }
    if (several && (has_number || strchr(several, ';')))
        return fail(EINVAL,
                    "'%s' would be one value; write commas between values and a decimal point "
                    "within one" OR_QUOTE,
                    several);
    return in_brackets ? check_commas(document, list) : 0;
}

int values_check(yaml_document_t *document, const yaml_node_t *list)
{
    if (list->type == YAML_SEQUENCE_NODE)
        return check_items(document, list);
    const char *text = document_plain_text(list);
    if (!text)
        return 0;
    int error = check_dots(text);
    return error ? error : check_only_value(text, false);
}
