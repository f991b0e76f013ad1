#include "campaign/capture.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "campaign/template.h"
#include "common/fail.h"

enum { LONGEST_PATTERN = 500, LONGEST_LINE = 1 << 16 };

/*
 * POSIX has no \d, and glibc would take it for the letter. In brackets, POSIX takes any backslash
 * for itself. The caller frees the result.
 */
static char *with_posix_classes(const char *pattern)
{
    char *text;
    FILE *out = xopen_memstream(&text, NULL);
    const char *brackets = NULL;
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '\\' && at[1] == 'd') {
            fputs(brackets ? "0-9" : "[0-9]", out);
            at++;
        } else if (at[0] == '\\' && at[1] == 's' && brackets) {
            fputs("[:space:]", out);
            at++;
        } else if (at[0] == '\\' && at[1] && !brackets) {
            fwrite(at++, 1, 2, out);
        } else {
            if (*at == '[' && !brackets)
                brackets = at + (at[1] == '^');
            else if (*at == ']' && brackets && at > brackets + 1 && at[-1] != ':')
                brackets = NULL;
            fputc(*at, out);
        }
    }
    fclose(out);
    return text;
}

/*
 * regcomp copies a group for each count, so that ((a{99}){99}){99} takes gigabytes. A row of stars
 * takes it minutes.
 */
static bool repeats_too_much(const char *pattern)
{
    double copies = 1;
    for (const char *at = pattern; (at = strpbrk(at, "{+*?")); at++) {
        char *end;
        double least = *at == '{' ? (double)strtoul(at + 1, &end, 10) : 1;
        double most = *at == '{' && *end == ',' ? (double)strtoul(end + 1, NULL, 10) : 0;
        if (at > pattern && strchr(strchr("*?", *at) ? "}+*?" : ")}+*?", at[-1]))
            copies *= fmax(fmax(least + 1, most), 1);
    }
    return copies > 1000;
}

static int compile(regex_t *compiled, const char *pattern)
{
    if (!*pattern || strlen(pattern) > LONGEST_PATTERN || repeats_too_much(pattern))
        return fail(EINVAL,
                    "the expression is empty or too large; write one like 'tokens: ([0-9]+)'");
    if (strstr(pattern, "(?"))
        return fail(EINVAL, "POSIX expressions have no (?...); use a plain group for the number");
    AUTO_FREE char *posix = with_posix_classes(pattern);
    int error = regcomp(compiled, posix, REG_EXTENDED);
    if (!error)
        return 0;
    char reason[128];
    regerror(error, compiled, reason, sizeof reason);
    return fail(EINVAL, "'%s' is no extended regular expression: %s", pattern, reason);
}

static int add_capture(struct captures *captures, const char *definition)
{
    size_t length = template_parameter_length(definition);
    const char *equals = strchr(definition, '='), *end = definition + length;
    if (!length || !equals || (end != equals && *end != ':'))
        return fail(EINVAL, "'%.80s' is not NAME=REGEX; write one like 'tokens=([0-9]+) tokens'",
                    definition);
    AUTO_FREE char *name = xstrndup(definition, length);
    bool is_taken = entry_reserves(name);
    array_for_each (other, captures)
        is_taken |= strcmp(other->name, name) == 0;
    if (is_taken)
        return fail(EINVAL, "the name '%s' is taken; choose another", name);
    regex_t pattern;
    int error = compile(&pattern, equals + 1);
    if (error)
        return error;
    end += *end == ':';
    *array_push(captures) = (struct capture){
        .name = xstrdup(name), .unit = xstrndup(end, (size_t)(equals - end)), .pattern = pattern};
    return 0;
}

int captures_parse(struct captures *captures, const struct strings *definitions)
{
    int error = 0;
    for (size_t i = 0; !error && i < definitions->count; i++)
        error = add_capture(captures, definitions->items[i]);
    return error;
}

void captures_free(struct captures *captures)
{
    array_for_each (capture, captures) {
        free(capture->name);
        free(capture->unit);
        free(capture->found);
        regfree(&capture->pattern);
    }
    free(captures->items);
}

static void scan_line(struct captures *captures, const char *line)
{
    array_for_each (capture, captures) {
        regmatch_t matches[2];
        const regmatch_t *match = &matches[capture->pattern.re_nsub > 0];
        if (regexec(&capture->pattern, line, COUNT_OF(matches), matches, 0) || match->rm_so < 0)
            continue;
        free(capture->found);
        capture->found = xstrndup(line + match->rm_so, (size_t)(match->rm_eo - match->rm_so));
    }
}

/* A progress line ends in a carriage return. */
void captures_scan(struct captures *captures, FILE *stream)
{
    AUTO_FREE char *line = xcalloc(LONGEST_LINE + 1, 1);
    size_t length = 0;
    for (int byte = 0; byte != EOF;) {
        byte = getc_unlocked(stream);
        if (byte != '\n' && byte != '\r' && byte != '\0' && byte != EOF) {
            line[length] = (char)byte;
            length += length < LONGEST_LINE;
        } else if (length) {
            line[length] = '\0';
            length = 0;
            scan_line(captures, line);
        }
    }
}

void captures_give(struct captures *captures, struct log_entry *run)
{
    array_for_each (capture, captures) {
        AUTO_FREE char *found = capture->found;
        capture->found = NULL;
        const char *text = or_empty(found);
        char *end;
        double number = strtod(text, &end);
        if (!found)
            entry_exclude(
                run, RUN_INVALID,
                "no line of its output matches the capture '%s'; --show-output shows them",
                capture->name);
        else if (end == text || end[strspn(end, " \t")] || !isfinite(number))
            entry_exclude(run, RUN_INVALID,
                          "the capture '%s' found '%.40s', which is no plain number; put the first "
                          "group around digits with a decimal point and no commas",
                          capture->name, found);
        else if (entry_value(run, capture->name))
            entry_exclude(run, RUN_INVALID, "the capture '%s' has the name of a metric; rename it",
                          capture->name);
        else
            entry_set_value(run, (struct run_value){.name = capture->name,
                                                    .unit = capture->unit,
                                                    .number = number,
                                                    .quality = QUALITY_EXACT});
    }
}
