#include "campaign/document.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "common/fail.h"

/* libyaml takes quadratic time over nesting and over anchors. */
enum { DEEPEST = 16, MOST_EVENTS = 20000 };

static void parser_open(yaml_parser_t *parser, const char *bytes, size_t size)
{
    if (!yaml_parser_initialize(parser))
        out_of_memory();
    yaml_parser_set_input_string(parser, (const unsigned char *)bytes, size);
}

static size_t line_at(const char *bytes, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += bytes[i] == '\n';
    return line;
}

/* A file's ASCII characters, line by line. UTF-16 only adds NULs to them. */
static struct strings lines_of(const char *bytes, size_t size)
{
    struct strings lines = {0};
    char line_end = memchr(bytes, '\n', size) ? '\n' : '\r';
    AUTO_FREE char *line = xcalloc(size + 1, 1);
    for (size_t i = 0, length = 0; i <= size; i++) {
        bool ends_line = i == size || bytes[i] == line_end;
        if (ends_line) {
            while (length && isspace((unsigned char)line[length - 1]))
                length--;
            line[length] = '\0';
            strings_add(&lines, line);
            length = 0;
        } else if (bytes[i]) {
            line[length++] = bytes[i];
        }
    }
    return lines;
}

/* The usual trouble with a command is that it begins with a placeholder or a quoted word. */
static int refuse_unquoted_command(const yaml_parser_t *parser, const char *bytes, size_t size)
{
    CLEANUP(strings_free) struct strings lines = lines_of(bytes, size);
    size_t number = parser->problem_mark.line;
    const char *value = number < lines.count ? lines.items[number] : "";
    value += strspn(value, " -");
    const char *colon = strstr(value, ": ");
    if (colon && !strchr("{\"'", *value))
        value = colon + 1 + strspn(colon + 1, " ");
    const char *end = *value && strchr("{[\"'", *value)
                          ? strchr(value + 1, *value == '{'   ? '}'
                                              : *value == '[' ? ']'
                                                              : *value)
                          : NULL;
    if (end && end[1] && end[1] != ':' && end[1 + strspn(end + 1, " ")] != '#')
        return fail(EINVAL,
                    "line %zu: to YAML, a value that begins with %c ends at the next %c; put it in "
                    "quotes, the whole of it: %s%.80s%s",
                    number + 1, *value, *end, strchr(value, '\'') ? "\"" : "'", value,
                    strchr(value, '\'') ? "\"" : "'");
    return 0;
}

static int explain(const yaml_parser_t *parser, const char *bytes, size_t size)
{
    if (parser->error == YAML_MEMORY_ERROR)
        out_of_memory();
    if (parser->error == YAML_READER_ERROR)
        return fail(EINVAL, "line %zu: %s; save the file as plain UTF-8 text",
                    line_at(bytes, parser->problem_offset < size ? parser->problem_offset : size),
                    parser->problem);
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_COMPOSER_ERROR)
        return fail(EINVAL, "line %zu: %s; put a value that begins with * or & in quotes", line,
                    parser->context ? parser->context : parser->problem);
    int error = refuse_unquoted_command(parser, bytes, size);
    if (error)
        return error;
    const char *remedy = memmem(bytes, size, "```", 3) ? "remove the lines of ```"
                         : memchr(bytes, '\t', size)
                             ? "indent with spaces, not tabs"
                             : "check the indentation, and put a value in 'quotes' if it holds "
                               "\": \" or begins with a sign such as { or \"";
    if (!parser->context)
        return fail(EINVAL, "line %zu: %s; %s", line, parser->problem, remedy);
    return fail(EINVAL, "line %zu: %s, %s from line %zu; %s", line, parser->problem,
                parser->context, parser->context_mark.line + 1, remedy);
}

static int check_event(const yaml_event_t *event, size_t *depth, size_t *roots)
{
    bool scalar = event->type == YAML_SCALAR_EVENT;
    bool opens =
        event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT;
    *roots += *depth == 0 && (opens || (scalar && event->data.scalar.length > 0));
    *depth += opens;
    *depth -= event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT;
    if (*roots > 1)
        return fail(EINVAL, "a second document begins; give each campaign a file of its own");
    if (*depth > DEEPEST)
        return fail(E2BIG, "this is nested over %d deep; a campaign needs 4", DEEPEST);
    if (scalar && memchr(event->data.scalar.value, 0, event->data.scalar.length))
        return fail(EINVAL, "no command can take a NUL character; for a backslash use 'quotes'");
    /* In `command: ! grep x`, YAML would drop the "!" as a tag. */
    const char *tag = scalar ? (const char *)event->data.scalar.tag : NULL;
    if (tag && *tag == '!')
        return fail(EINVAL, "YAML reads '%s' as a tag; put the value in 'quotes'", tag);
    return 0;
}

static int check_shape(const char *bytes, size_t size)
{
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    parser_open(&parser, bytes, size);
    for (size_t events = 0, depth = 0, roots = 0;; events++) {
        CLEANUP(yaml_event_delete) yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event))
            return explain(&parser, bytes, size);
        if (event.type == YAML_STREAM_END_EVENT)
            return roots ? 0 : fail(EINVAL, "it is empty; begin with a line 'command: ./program'");
        int error = events < MOST_EVENTS
                        ? check_event(&event, &depth, &roots)
                        : fail(E2BIG, "it has over %d items; split the campaign", MOST_EVENTS);
        if (error)
            return fail_context(error, "line %zu", event.start_mark.line + 1);
    }
}

/* Text pasted from a page has these, and neither YAML nor a shell takes them for spaces. */
static int refuse_no_break_spaces(const char *bytes, size_t size)
{
    bool in_comment = false, is_utf16 = memchr(bytes, 0, size);
    for (size_t i = 0; i + 1 < size && !is_utf16; i++) {
        in_comment = bytes[i] == '#' || (in_comment && bytes[i] != '\n');
        if (!in_comment && memcmp(bytes + i, "\u00a0", 2) == 0)
            return fail(EINVAL,
                        "line %zu: there is a no-break space; type a plain one, or write "
                        "\\_ in double quotes",
                        line_at(bytes, i));
    }
    return 0;
}

const char *document_plain_text(const yaml_node_t *node)
{
    bool plain =
        node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    return plain ? (const char *)node->data.scalar.value : NULL;
}

/*
 * YAML folds the line's end into a space, which the backslash would then quote. These styles have
 * no escapes, so the value has the same backslashes as its lines.
 */
static void join_continued_lines(yaml_node_t *node, const struct strings *lines)
{
    char *value = (char *)node->data.scalar.value, *at = value;
    for (size_t i = node->start_mark.line; i < node->end_mark.line && i < lines->count; i++) {
        const char *line = lines->items[i];
        if (i == node->start_mark.line)
            line += strnlen(line, node->start_mark.column);
        for (; (line = strchr(line, '\\')) && *(at = strchrnul(at, '\\')); line++, at++)
            if (!line[1] && at[1] == ' ' && (at == value || at[-1] != '\\'))
                *at = '\0';
    }
    size_t length = 0;
    for (size_t i = 0; i < node->data.scalar.length; i++) {
        if (value[i])
            value[length++] = value[i];
        else if (length && value[length - 1] == ' ')
            i++;
    }
    value[length] = '\0';
    node->data.scalar.length = length;
}

int document_load(const char *bytes, size_t size, yaml_document_t *document)
{
    if (size > DOCUMENT_MOST_BYTES)
        return fail(E2BIG, "it is over 1 MiB, which is too large for a campaign file");
    int error = refuse_no_break_spaces(bytes, size);
    if (!error)
        error = check_shape(bytes, size);
    if (error)
        return error;
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    parser_open(&parser, bytes, size);
    if (!yaml_parser_load(&parser, document))
        return explain(&parser, bytes, size);
    CLEANUP(strings_free) struct strings lines = lines_of(bytes, size);
    for (yaml_node_t *node = document->nodes.start; node < document->nodes.top; node++)
        if (node->type == YAML_SCALAR_NODE &&
            node->data.scalar.style != YAML_DOUBLE_QUOTED_SCALAR_STYLE &&
            node->data.scalar.style != YAML_LITERAL_SCALAR_STYLE)
            join_continued_lines(node, &lines);
    return 0;
}
