/*
 * Parses RFC 8259, and the NaN and Infinity that version 0.2.0 could store. json-c is not used,
 * because its parser crashes or leaves a member out when an allocation fails.
 */
#include "base/stored_json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 32 };

enum json_kind { JSON_NULL, JSON_BOOLEAN, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json_object {
    enum json_kind kind;
    char *key;  /* if it is a member of an object */
    char *text; /* of a string, or as a boolean or number was written */
    ARRAY(struct json_object) children;
};

struct json_parser {
    const char *at;
    bool failed;
};

static bool take(struct json_parser *parser, const char *word)
{
    parser->at += strspn(parser->at, " \t\r\n");
    return text_skip(&parser->at, word);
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

static void parse_word(struct json_parser *parser, struct json_object *value)
{
    size_t length = strcspn(parser->at, ",]} \t\r\n");
    char *word = value->text = xstrndup(parser->at, length);
    parser->at += length;
    if (strcmp(word, "true") == 0 || strcmp(word, "false") == 0) {
        value->kind = JSON_BOOLEAN;
        return;
    }
    value->kind = JSON_NUMBER;
    char *end;
    (void)strtod(word, &end);
    /* strtod takes more than JSON has, such as hexadecimal and a plus sign. */
    bool is_decimal = length > 0 && *word != '+' && strspn(word, "0123456789+-.eE") == length;
    bool is_special = strcmp(word, "NaN") == 0 || strcmp(word + (*word == '-'), "Infinity") == 0;
    parser->failed |= *end || !(is_decimal || is_special);
}

static void parse_value(struct json_parser *parser, struct json_object *value, int depth);

static void parse_children(struct json_parser *parser, struct json_object *value, int depth)
{
    const char *closer = value->kind == JSON_OBJECT ? "}" : "]";
    if (take(parser, closer))
        return;
    do {
        struct json_object *child = array_push(&value->children);
        if (value->kind == JSON_OBJECT) {
            expect(parser, "\"");
            child->key = parse_text(parser);
            expect(parser, ":");
        }
        parse_value(parser, child, depth + 1);
    } while (!parser->failed && take(parser, ","));
    expect(parser, closer);
}

static void parse_value(struct json_parser *parser, struct json_object *value, int depth)
{
    parser->failed |= depth > DEEPEST;
    if (parser->failed || take(parser, "null"))
        return;
    if (take(parser, "\"")) {
        value->kind = JSON_STRING;
        value->text = parse_text(parser);
    } else if (take(parser, "{") || take(parser, "[")) {
        value->kind = parser->at[-1] == '{' ? JSON_OBJECT : JSON_ARRAY;
        parse_children(parser, value, depth);
    } else {
        parse_word(parser, value);
    }
}

struct json_object *stored_json_parse(const char *text)
{
    struct json_parser parser = {.at = text};
    struct json_object *object = xcalloc(1, sizeof *object);
    parse_value(&parser, object, 0);
    take(&parser, "");
    if (parser.failed || *parser.at || object->kind != JSON_OBJECT)
        stored_json_free(&object);
    return object;
}

static void free_contents(struct json_object *value)
{
    array_for_each (child, &value->children)
        free_contents(child);
    free(value->children.items);
    free(value->key);
    free(value->text);
}

void stored_json_free(struct json_object **object)
{
    if (*object)
        free_contents(*object);
    free(*object);
    *object = NULL;
}

size_t stored_json_length(struct json_object *object)
{
    return object ? object->children.count : 0;
}

struct json_object *stored_json_at(struct json_object *object, size_t index)
{
    if (index >= stored_json_length(object) || object->children.items[index].kind == JSON_NULL)
        return NULL;
    return &object->children.items[index];
}

const char *stored_json_key_at(struct json_object *object, size_t index)
{
    return index < stored_json_length(object) ? object->children.items[index].key : NULL;
}

struct json_object *stored_json_member(struct json_object *object, const char *key)
{
    if (!key || !object)
        return object;
    /* Of two members with the same key, the last one counts. */
    for (size_t i = object->children.count; object->kind == JSON_OBJECT && i-- > 0;)
        if (strcmp(object->children.items[i].key, key) == 0)
            return stored_json_at(object, i);
    return NULL;
}

static struct json_object *of_kind(struct json_object *value, enum json_kind kind)
{
    return value && value->kind == kind ? value : NULL;
}

const char *stored_json_text(struct json_object *object, const char *key)
{
    const struct json_object *value = of_kind(stored_json_member(object, key), JSON_STRING);
    return value ? value->text : NULL;
}

double stored_json_number(struct json_object *object, const char *key)
{
    const struct json_object *value = of_kind(stored_json_member(object, key), JSON_NUMBER);
    return value ? strtod(value->text, NULL) : NAN;
}

uint64_t stored_json_count(struct json_object *object, const char *key)
{
    const struct json_object *value = stored_json_member(object, key);
    if (value && value->kind == JSON_BOOLEAN)
        return strcmp(value->text, "true") == 0;
    if (!value || value->kind != JSON_NUMBER || *value->text == '-')
        return 0;
    char *end;
    uint64_t whole = strtoull(value->text, &end, 10);
    if (!*end)
        return whole;
    double real = fmax(strtod(value->text, NULL), 0); /* which is 0 for NaN */
    return real < 0x1p64 ? (uint64_t)real : UINT64_MAX;
}

void stored_json_strings(struct json_object *object, const char *key, struct strings *texts)
{
    struct json_object *array = of_kind(stored_json_member(object, key), JSON_ARRAY);
    for (size_t i = 0; i < stored_json_length(array); i++) {
        const char *text = stored_json_text(stored_json_at(array, i), NULL);
        if (text)
            strings_add(texts, text);
    }
}

void stored_json_write(struct json_writer *json, const char *key, struct json_object *value)
{
    if (!value || value->kind == JSON_NULL) {
        json_write_null(json, key);
    } else if (value->kind == JSON_STRING) {
        json_write_text(json, key, value->text);
    } else if (value->kind == JSON_ARRAY) {
        json_begin_array(json, key);
        array_for_each (item, &value->children)
            stored_json_write(json, NULL, item);
        json_end_array(json);
    } else if (value->kind == JSON_OBJECT) {
        json_begin_object(json, key);
        array_for_each (member, &value->children)
            stored_json_write(json, member->key, member);
        json_end_object(json);
    } else {
        json_write_digits(json, key, value->text, strchr(value->text, '\0'));
    }
}
