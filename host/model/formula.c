/*
 * Names hold the characters of operators (page-faults, package-0/dram), so there is no lexer: at
 * each operand the parser takes the longest known name.
 */
#include "model/formula.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"

#define BLANKS " \t\r\n"
#define SECONDS "seconds"
#define USER_LABEL ":u"

enum { MOST_UNIT_BYTES = 32 };

enum operation {
    NUMBER,
    METRIC,
    DURATION,
    NEGATE,
    APPLY,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    POWER,
    MIN,
    MAX
};

/* Steps are in postfix order. */
struct formula_step {
    enum operation operation;
    double number;
    size_t metric;
    double (*apply)(double);
};

static const struct formula_function {
    const char *name;
    enum operation operation;
    double (*apply)(double); /* of one with a single argument; the others have two */
} functions[] = {
    {"abs", APPLY, fabs},    {"sqrt", APPLY, sqrt}, {"exp", APPLY, exp},
    {"ln", APPLY, log},      {"log2", APPLY, log2}, {"log10", APPLY, log10},
    {"floor", APPLY, floor}, {"ceil", APPLY, ceil}, {"round", APPLY, round},
    {"pow", POWER},          {"min", MIN},          {"max", MAX},
};

struct formula_parser {
    const char *definition, *at;
    const struct strings *metrics;
    struct formula *formula;
    int depth;
    bool user_only;
};

/* A metric whose name stands in the text. */
struct match {
    size_t length; /* 0 for none */
    size_t metric;
    bool user_only; /* the metric has USER_LABEL, and the text does not */
};

static bool continues_character(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* Fails with the reason, the text around `where`, and a caret below that place. */
__attribute__((format(printf, 4, 5))) static int
fail_at(const struct formula_parser *parser, const char *where, int code, const char *format, ...)
{
    enum { CONTEXT = 60 };
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);

    const char *from = where - parser->definition > CONTEXT ? where - CONTEXT : parser->definition;
    const char *lead = from > parser->definition ? "..." : "";
    size_t rest = strnlen(where, CONTEXT);
    AUTO_FREE char *excerpt = xstrndup(from, where - from + rest);
    int column = (int)strlen(lead);
    for (const char *at = from; at < where; at++)
        column += !continues_character(*at);

    char *const texts[] = {reason, excerpt};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        for (char *at = texts[i]; *at; at++)
            *at = iscntrl((unsigned char)*at) ? ' ' : *at;
    return fail(code, "%s\n  %s%s%s\n  %*s^", reason, lead, excerpt, where[rest] ? "..." : "",
                column, "");
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || (character && strchr("_.:", character));
}

/* How far a name that we do not know seems to reach. */
static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_word_character(text[length]) ||
           (length && text[length] == '-' && is_word_character(text[length + 1])))
        length++;
    return length;
}

static bool stands_at(const char *text, const char *name, size_t length)
{
    return length && !strncmp(text, name, length) &&
           !(is_word_character(text[length]) && is_word_character(text[length - 1]));
}

/* The longest name at `text` of at most `limit` bytes. */
static struct match match_metric(const struct formula_parser *parser, const char *text,
                                 size_t limit)
{
    struct match best = {0};
    for (size_t i = 0; i < parser->metrics->count; i++) {
        const char *name = parser->metrics->items[i];
        size_t length = strlen(name), label = strlen(USER_LABEL);
        if (length <= limit && length >= best.length && stands_at(text, name, length)) {
            best = (struct match){length, i};
        } else if (length > label && !strcmp(name + length - label, USER_LABEL)) {
            length -= label;
            if (length <= limit && length > best.length && stands_at(text, name, length))
                best = (struct match){length, i, .user_only = true};
        }
    }
    return best;
}

static void emit(struct formula_parser *parser, struct formula_step step)
{
    *array_push(&parser->formula->steps) = step;
}

static void emit_metric(struct formula_parser *parser, struct match match)
{
    emit(parser, (struct formula_step){METRIC, .metric = match.metric});
    parser->user_only |= match.user_only;
    array_for_each (input, &parser->formula->inputs)
        if (*input == match.metric)
            return;
    *array_push(&parser->formula->inputs) = match.metric;
}

static char peek(struct formula_parser *parser)
{
    parser->at += strspn(parser->at, BLANKS);
    return *parser->at;
}

static int expect(struct formula_parser *parser, char wanted)
{
    if (peek(parser) != wanted)
        return fail_at(parser, parser->at, EINVAL, "expected '%c'", wanted);
    parser->at++;
    return 0;
}

static int fail_unknown(const struct formula_parser *parser, const char *name, size_t length)
{
    AUTO_FREE char *word = xstrndup(name, length);
    const char *close = text_suggest(word, parser->metrics);
    if (close)
        return fail_at(parser, name, ENOENT, "this run has no metric '%.100s'; did you mean '%s'?",
                       word, close);
    return fail_at(parser, name, ENOENT, "this run has no metric '%.100s'; record it with -e",
                   word);
}

static int parse_quoted(struct formula_parser *parser)
{
    const char *name = parser->at + 1, *end = strchr(name, *parser->at);
    if (!end)
        return fail_at(parser, parser->at, EINVAL, "this quote is never closed");
    size_t length = end - name;
    struct match match = match_metric(parser, name, length);
    if (!length || match.length != length)
        return fail_unknown(parser, name, length);
    emit_metric(parser, match);
    parser->at = end + 1;
    return 0;
}

/* With metrics a, b and a/b, the text a/b could mean either. */
static int check_one_reading(const struct formula_parser *parser, size_t length)
{
    const char *name = parser->at;
    for (size_t left = 1; left + 1 < length; left++) {
        if (!strchr("+-*/", name[left]) || match_metric(parser, name, left).length != left)
            continue;
        const char *right = name + left + 1;
        if (match_metric(parser, right, SIZE_MAX).length >= length - left - 1)
            return fail_at(parser, name + left, EINVAL,
                           "'%.*s' could be one metric or two; put it in double quotes, or put "
                           "spaces around the '%c'",
                           (int)length, name, name[left]);
    }
    return 0;
}

static int parse_number(struct formula_parser *parser)
{
    char *end;
    double number = strtod(parser->at, &end);
    if (end == parser->at || is_word_character(*end))
        return fail_at(parser, parser->at, EINVAL, "expected a number, such as 64, 0.5 or 1e9");
    if (!isfinite(number))
        return fail_at(parser, parser->at, EINVAL, "this number is too large");
    emit(parser, (struct formula_step){NUMBER, number});
    parser->at = end;
    return 0;
}

static int parse_sum(struct formula_parser *parser);
static int parse_signed(struct formula_parser *parser);

static int descend(struct formula_parser *parser)
{
    if (++parser->depth <= FORMULA_MAX_DEPTH)
        return 0;
    return fail_at(parser, parser->at, EINVAL,
                   "brackets nest at most %d deep; give a part a --derive of its own",
                   FORMULA_MAX_DEPTH);
}

/* From an opening bracket to its closing one. */
static int parse_brackets(struct formula_parser *parser, int arguments)
{
    int error = descend(parser);
    for (int i = 0; i < arguments && !error; i++)
        if (!(error = expect(parser, i ? ',' : '(')))
            error = parse_sum(parser);
    parser->depth--;
    return error ? error : expect(parser, ')');
}

static int parse_call(struct formula_parser *parser, size_t length)
{
    for (const struct formula_function *function = functions;
         function < functions + COUNT_OF(functions); function++) {
        if (strlen(function->name) != length || strncmp(function->name, parser->at, length) != 0)
            continue;
        parser->at += length;
        int error = parse_brackets(parser, function->apply ? 1 : 2);
        emit(parser, (struct formula_step){function->operation, .apply = function->apply});
        return error;
    }
    return fail_at(parser, parser->at, EINVAL,
                   "no such function; there are abs, min, max, pow, sqrt, exp, ln, log2, log10, "
                   "floor, ceil and round");
}

static int parse_name(struct formula_parser *parser)
{
    const char *at = parser->at;
    size_t word = word_length(at);
    struct match match = match_metric(parser, at, SIZE_MAX);
    size_t seconds = strlen(SECONDS);

    if (match.length <= seconds && stands_at(at, SECONDS, seconds)) {
        emit(parser, (struct formula_step){DURATION});
        parser->at += seconds;
        return 0;
    }
    if (match.length && at[match.length] != '(') {
        int error = check_one_reading(parser, match.length);
        emit_metric(parser, match);
        parser->at += match.length;
        return error;
    }
    if (!word)
        return fail_at(parser, at, EINVAL, "expected a metric, a number or '('");
    if (at[word + strspn(at + word, BLANKS)] == '(')
        return parse_call(parser, word);
    return fail_unknown(parser, at, word);
}

static int parse_operand(struct formula_parser *parser)
{
    char first = peek(parser);
    if (first == '(')
        return parse_brackets(parser, 1);
    if (first == '"' || first == '\'')
        return parse_quoted(parser);
    if (first == '.' || isdigit((unsigned char)first))
        return parse_number(parser);
    return parse_name(parser);
}

/* As in mathematics, a^b^c is a^(b^c), and -a^b is -(a^b). */
static int parse_power(struct formula_parser *parser)
{
    int error = parse_operand(parser);
    if (error || (peek(parser) != '^' && !text_starts_with(parser->at, "**")))
        return error;
    parser->at += *parser->at == '^' ? 1 : 2;
    error = descend(parser);
    if (!error)
        error = parse_signed(parser);
    parser->depth--;
    emit(parser, (struct formula_step){POWER});
    return error;
}

static int parse_signed(struct formula_parser *parser)
{
    bool negative = false;
    while (peek(parser) == '-' || *parser->at == '+')
        negative ^= *parser->at++ == '-';
    int error = parse_power(parser);
    if (negative)
        emit(parser, (struct formula_step){NEGATE});
    return error;
}

static int parse_product(struct formula_parser *parser)
{
    int error = parse_signed(parser);
    while (!error && (peek(parser) == '*' || *parser->at == '/')) {
        enum operation operation = *parser->at++ == '*' ? MULTIPLY : DIVIDE;
        error = parse_signed(parser);
        emit(parser, (struct formula_step){operation});
    }
    return error;
}

static int parse_sum(struct formula_parser *parser)
{
    int error = parse_product(parser);
    while (!error && (peek(parser) == '+' || *parser->at == '-')) {
        enum operation operation = *parser->at++ == '+' ? ADD : SUBTRACT;
        error = parse_product(parser);
        emit(parser, (struct formula_step){operation});
    }
    return error;
}

static int expect_end(struct formula_parser *parser)
{
    switch (peek(parser)) {
    case '\0':
        return 0;
    case ')':
        return fail_at(parser, parser->at, EINVAL, "this bracket was never opened");
    case ',':
        return fail_at(parser, parser->at, EINVAL,
                       "unexpected ','; give each formula a --derive of its own, and write "
                       "decimals with a point");
    default:
        return fail_at(parser, parser->at, EINVAL, "expected +, -, *, / or ^");
    }
}

static int parse_unit(struct formula_parser *parser)
{
    size_t length = strcspn(++parser->at, "]=\t\r\n");
    if (!length || length > MOST_UNIT_BYTES || parser->at[length] != ']')
        return fail_at(
            parser, parser->at, EINVAL,
            "expected a unit of at most %d bytes and a ']', as in cost[J/token]=", MOST_UNIT_BYTES);
    parser->formula->unit = xstrndup(parser->at, length);
    parser->at += length + 1;
    return 0;
}

static int parse_definition(struct formula_parser *parser)
{
    if (strlen(parser->definition) > FORMULA_MAX_LENGTH)
        return fail_at(parser, parser->definition + FORMULA_MAX_LENGTH, EINVAL,
                       "a formula has at most %d bytes; give a part a --derive of its own",
                       FORMULA_MAX_LENGTH);
    char first = peek(parser);
    const char *name = parser->at;
    size_t length = isalpha((unsigned char)first) || first == '_' ? word_length(name) : 0;
    parser->at += length;
    if (length && peek(parser) == '[' && parse_unit(parser))
        return -EINVAL;
    if (!length || peek(parser) != '=')
        return fail_at(parser, parser->at, EINVAL,
                       "expected NAME=FORMULA, such as ipc=instructions/cycles, with a NAME of "
                       "letters, digits, '-' and '_'");
    parser->at++;
    peek(parser);

    struct formula *formula = parser->formula;
    formula->expression = xstrdup(parser->at);
    int error = parse_sum(parser);
    if (error || (error = expect_end(parser)))
        return error;
    formula->name = xasprintf("%.*s%s", (int)length, name, parser->user_only ? USER_LABEL : "");
    if (!strcmp(formula->name, SECONDS) || strings_contain(parser->metrics, formula->name))
        return fail_at(parser, name, EEXIST, "the name '%.100s' is taken; choose another",
                       formula->name);
    return 0;
}

int formula_parse(struct formula *formula, const char *definition, const struct strings *metrics)
{
    *formula = (struct formula){0};
    struct formula_parser parser = {
        .definition = definition, .at = definition, .metrics = metrics, .formula = formula};
    int error = parse_definition(&parser);
    if (error)
        formula_free(formula);
    return error;
}

static double combine(enum operation operation, double left, double right)
{
    switch (operation) {
    case ADD:
        return left + right;
    case SUBTRACT:
        return left - right;
    case MULTIPLY:
        return left * right;
    case DIVIDE:
        return right != 0 ? left / right : NAN;
    case POWER:
        return pow(left, right);
    case MIN:
        return fmin(left, right);
    default:
        return fmax(left, right);
    }
}

double formula_evaluate(const struct formula *formula, const double *values, double seconds)
{
    /* Each level of brackets keeps at most a first argument, a sum, a product and a base waiting.
     */
    double stack[4 * (FORMULA_MAX_DEPTH + 1)];
    size_t waiting = 0;
    double value = NAN;
    array_for_each (step, &formula->steps) {
        switch (step->operation) {
        case NUMBER:
        case METRIC:
        case DURATION:
            stack[waiting++] = value;
            value = step->operation == NUMBER   ? step->number
                    : step->operation == METRIC ? values[step->metric]
                                                : seconds;
            break;
        case NEGATE:
            value = -value;
            break;
        case APPLY:
            value = step->apply(value);
            break;
        default:
            value = waiting ? combine(step->operation, stack[--waiting], value) : NAN;
        }
        if (!isfinite(value))
            return NAN;
    }
    return value + 0.0; /* never -0 */
}

/* NULL unless the step is a metric or the duration. A plain count goes by its name. */
static const char *unit_of(const struct formula_step *step, const struct strings *metrics,
                           const struct strings *units)
{
    if (step->operation != METRIC)
        return step->operation == DURATION ? "s" : NULL;
    const char *unit = units->items[step->metric];
    return *unit && strcmp(unit, "#") != 0 ? unit : metrics->items[step->metric];
}

char *formula_unit(const struct formula *formula, const struct strings *metrics,
                   const struct strings *units)
{
    if (formula->unit)
        return xstrdup(formula->unit);
    const struct formula_step *steps = formula->steps.items;
    if (formula->steps.count != 3 || steps[2].operation != DIVIDE)
        return xstrdup("");
    const char *above = unit_of(&steps[0], metrics, units);
    const char *below = unit_of(&steps[1], metrics, units);
    if (!above || !below || strchr(below, '/') ||
        (strcmp(above, "J") == 0) == (strcmp(below, "J") == 0))
        return xstrdup("");
    return xasprintf("%s/%s", above, below);
}

int formula_add_carbon(struct strings *definitions, const char *intensity)
{
    char *end;
    double grams = strtod(intensity, &end);
    bool has_number = end > intensity;
    end += strspn(end, " ");
    if (!has_number || !isfinite(grams) || grams < 0 || (*end && strcmp(end, "g/kWh") != 0))
        return fail(EINVAL, "'%.40s' is no carbon intensity; give grams for each kWh, such as 380",
                    intensity);
    AUTO_FREE char *co2 = xasprintf("co2[g]=energy / 3.6e6 * %.15g", grams);
    strings_add(definitions, "kwh[kWh]=energy / 3.6e6");
    strings_add(definitions, co2);
    return 0;
}

void formula_free(struct formula *formula)
{
    free(formula->unit);
    free(formula->name);
    free(formula->expression);
    free(formula->inputs.items);
    free(formula->steps.items);
    *formula = (struct formula){0};
}
