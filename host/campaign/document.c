#include "campaign/document.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/fail.h"
#include "base/memory.h"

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
                    parser->context ?: parser->problem);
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

int document_load(const char *bytes, size_t size, yaml_document_t *document)
{
    if (size > DOCUMENT_MOST_BYTES)
        return fail(E2BIG, "it is over 1 MiB, which is too large for a campaign file");
    int error = refuse_no_break_spaces(bytes, size) ?: check_shape(bytes, size);
    if (error)
        return error;
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    parser_open(&parser, bytes, size);
    return yaml_parser_load(&parser, document) ? 0 : explain(&parser, bytes, size);
}
