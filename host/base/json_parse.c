/*
 * RFC 8259, with the NaN and Infinity that json-c writes. json-c's own parser answers a failed
 * allocation by crashing, or by leaving a member out.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

enum { DEEPEST = 32 };

struct json_parser {
    const char *at;
    bool failed;
};

static struct json_object *parse_value(struct json_parser *parser, int depth);

static bool take(struct json_parser *parser, const char *word)
{
    parser->at += strspn(parser->at, " \t\r\n");
    size_t length = strlen(word);
    if (strncmp(parser->at, word, length) != 0)
        return false;
    parser->at += length;
    return true;
}

static void expect(struct json_parser *parser, const char *word)
{
    parser->failed |= !take(parser, word);
}

/* The UTF-16 unit of a "\uXXXX" at `at`, or -1. */
static long escaped_unit(const char *at)
{
    char digits[5] = "";
    if (strncmp(at, "\\u", 2) != 0 || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return -1;
    return strtol(memcpy(digits, at + 2, 4), NULL, 16);
}

static char *put_utf8(char *out, long code)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return out;
}

static char *put_escape(struct json_parser *parser, char *out)
{
    enum { UNIT_SIZE = 6, HIGH = 0xD800, LOW = 0xDC00, SURROGATES = 0x400, REPLACEMENT = 0xFFFD };
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = strchr(letters, parser->at[1]);
    if (letter) {
        parser->at += 2;
        *out = meanings[letter - letters];
        return out + 1;
    }
    long code = escaped_unit(parser->at);
    if (code < 0) {
        parser->failed = true;
        return out;
    }
    parser->at += UNIT_SIZE;
    long next = escaped_unit(parser->at);
    if (code >= HIGH && code < LOW && next >= LOW && next < LOW + SURROGATES) {
        parser->at += UNIT_SIZE;
        return put_utf8(out, 0x10000 + (code - HIGH) * SURROGATES + next - LOW);
    }
    return put_utf8(out, code >= HIGH && code < LOW + SURROGATES ? REPLACEMENT : code);
}

/* After the opening quote. A "\u0000" ends the text. */
static char *parse_text(struct json_parser *parser)
{
    const char *end = parser->at;
    while (*end && *end != '"')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    parser->failed |= !*end;
    char *text = xcalloc((size_t)(end - parser->at) + 1, 1);
    for (char *out = text; !parser->failed && parser->at < end;) {
        if (*parser->at == '\\')
            out = put_escape(parser, out);
        else
            *out++ = *parser->at++;
    }
    expect(parser, "\"");
    return text;
}

static struct json_object *parse_number(struct json_parser *parser)
{
    size_t length = strspn(parser->at, "0123456789+-.eE");
    AUTO_FREE char *text = xstrndup(parser->at, length);
    parser->at += length;
    char *end;
    double real = strtod(text, &end);
    parser->failed |= !length || *end || *text == '+';
    if (strpbrk(text, ".eE"))
        return json_object_new_double_s(real, text);
    if (*text == '-')
        return json_object_new_int64(strtoll(text, NULL, 10));
    uint64_t whole = strtoull(text, NULL, 10);
    return whole > INT64_MAX ? json_object_new_uint64(whole)
                             : json_object_new_int64((int64_t)whole);
}

static struct json_object *parse_array(struct json_parser *parser, int depth)
{
    struct json_object *array = json_object_new_array();
    if (take(parser, "]"))
        return array;
    do
        json_append(array, parse_value(parser, depth + 1));
    while (!parser->failed && take(parser, ","));
    expect(parser, "]");
    return array;
}

static struct json_object *parse_object(struct json_parser *parser, int depth)
{
    struct json_object *object = json_object_new_object();
    if (take(parser, "}"))
        return object;
    do {
        expect(parser, "\"");
        AUTO_FREE char *key = parse_text(parser);
        expect(parser, ":");
        json_set(object, key, parse_value(parser, depth + 1));
    } while (!parser->failed && take(parser, ","));
    expect(parser, "}");
    return object;
}

static struct json_object *parse_value(struct json_parser *parser, int depth)
{
    static const char *const not_finite[] = {"NaN", "Infinity", "-Infinity"};
    parser->failed |= depth > DEEPEST;
    if (parser->failed || take(parser, "null"))
        return NULL;
    if (take(parser, "\"")) {
        AUTO_FREE char *text = parse_text(parser);
        return json_object_new_string(text);
    }
    if (take(parser, "{"))
        return parse_object(parser, depth);
    if (take(parser, "["))
        return parse_array(parser, depth);
    if (take(parser, "true"))
        return json_object_new_boolean(true);
    if (take(parser, "false"))
        return json_object_new_boolean(false);
    for (size_t i = 0; i < COUNT_OF(not_finite); i++)
        if (take(parser, not_finite[i]))
            return json_object_new_double(strtod(not_finite[i], NULL));
    return parse_number(parser);
}

struct json_object *json_parse(const char *text)
{
    struct json_parser parser = {.at = text};
    struct json_object *value = parse_value(&parser, 0);
    take(&parser, "");
    if (!parser.failed && !*parser.at)
        return value;
    json_object_put(value);
    return NULL;
}
