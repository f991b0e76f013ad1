#include "base/json_writer.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/decimal.h"
#include "base/memory.h"

struct json_writer json_writer_indented(FILE *stream)
{
    return (struct json_writer){.stream = stream, .line_depth = UINT_MAX, .indents = true};
}

static void put(struct json_writer *json, const char *text, const char *end)
{
    fwrite_unlocked(text, 1, (size_t)(end - text), json->stream);
}

static unsigned code_point(const char *text, size_t length)
{
    unsigned code = (unsigned char)*text & (length == 1 ? 0x7f : 0x7f >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (text[i] & 0x3f);
    return code;
}

/* Writes the character at `text`, and returns how many bytes it has. */
static size_t put_escaped(struct json_writer *json, const char *text)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = strchr(special, *text);
    size_t length = text_utf8_length(text);
    if (length == 0) {
        fputs(TEXT_REPLACEMENT, json->stream);
        return 1;
    }
    if (found)
        fprintf(json->stream, "\\%c", letters[found - special]);
    else if (text_control_length(text) || (*text == '<' && json->in_html))
        fprintf(json->stream, "\\u%04x", code_point(text, length));
    else
        put(json, text, text + length);
    return length;
}

static void put_string(struct json_writer *json, const char *text)
{
    FILE *stream = json->stream;
    putc_unlocked('"', stream);
    for (unsigned char c; (c = (unsigned char)*text);) {
        if (c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<')
            putc_unlocked(*text++, stream);
        else
            text += put_escaped(json, text);
    }
    putc_unlocked('"', stream);
}

static void begin_line(struct json_writer *json)
{
    putc_unlocked('\n', json->stream);
    for (unsigned i = 0; json->indents && i < 2 * json->depth; i++)
        putc_unlocked(' ', json->stream);
}

static void begin_value(struct json_writer *json, const char *key)
{
    if (json->has_value)
        putc_unlocked(',', json->stream);
    json->has_value = true;
    if (json->depth > 0 && json->depth <= json->line_depth)
        begin_line(json);
    if (!key)
        return;
    put_string(json, key);
    putc_unlocked(':', json->stream);
    if (json->indents)
        putc_unlocked(' ', json->stream);
}

static void open_bracket(struct json_writer *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->stream);
    json->depth++;
    json->has_value = false;
}

static void close_bracket(struct json_writer *json, char bracket)
{
    bool has_lines = json->has_value && json->depth <= json->line_depth;
    json->depth--;
    json->has_value = true;
    if (has_lines)
        begin_line(json);
    putc_unlocked(bracket, json->stream);
    if (json->depth == 0 && json->line_depth > 0)
        begin_line(json);
}

void json_begin_object(struct json_writer *json, const char *key)
{
    open_bracket(json, key, '{');
}

void json_end_object(struct json_writer *json)
{
    close_bracket(json, '}');
}

void json_begin_array(struct json_writer *json, const char *key)
{
    open_bracket(json, key, '[');
}

void json_end_array(struct json_writer *json)
{
    close_bracket(json, ']');
}

void json_write_digits(struct json_writer *json, const char *key, const char *digits,
                       const char *end)
{
    begin_value(json, key);
    put(json, digits, end);
}

static void write_word(struct json_writer *json, const char *key, const char *word)
{
    json_write_digits(json, key, word, word + strlen(word));
}

void json_write_null(struct json_writer *json, const char *key)
{
    write_word(json, key, "null");
}

void json_write_bool(struct json_writer *json, const char *key, bool value)
{
    write_word(json, key, value ? "true" : "false");
}

void json_write_integer(struct json_writer *json, const char *key, __int128 value)
{
    char text[DECIMAL_SIZE];
    json_write_digits(json, key, text, decimal_integer(text, value));
}

void json_write_known(struct json_writer *json, const char *key, int64_t value)
{
    if (value < 0)
        json_write_null(json, key);
    else
        json_write_integer(json, key, value);
}

void json_write_double(struct json_writer *json, const char *key, double value)
{
    if (!isfinite(value)) {
        json_write_null(json, key);
        return;
    }
    char text[DECIMAL_SIZE + sizeof ".0"];
    char *end = decimal_double(text, value);
    *end = '\0';
    json_write_digits(json, key, text, strpbrk(text, ".e") ? end : stpcpy(end, ".0"));
}

void json_write_seconds(struct json_writer *json, const char *key, int64_t ns)
{
    json_write_double(json, key, ns < 0 ? NAN : (double)ns / 1e9);
}

void json_write_significant(struct json_writer *json, const char *key, double value, int digits)
{
    char text[DECIMAL_SIZE];
    snprintf(text, sizeof text, "%.*g", digits, value);
    write_word(json, key, isfinite(value) ? text : "null");
}

void json_write_rounded(struct json_writer *json, const char *key, double value)
{
    json_write_significant(json, key, value, 15);
}

void json_write_text(struct json_writer *json, const char *key, const char *text)
{
    if (!text) {
        json_write_null(json, key);
        return;
    }
    begin_value(json, key);
    put_string(json, text);
}

void json_write_nonempty(struct json_writer *json, const char *key, const char *text)
{
    json_write_text(json, key, text && *text ? text : NULL);
}

void json_write_if_set(struct json_writer *json, const char *key, const char *text)
{
    if (text)
        json_write_text(json, key, text);
}

void json_write_strings(struct json_writer *json, const char *key, const struct strings *texts)
{
    json_begin_array(json, key);
    array_for_each (text, texts)
        json_write_text(json, NULL, *text);
    json_end_array(json);
}
