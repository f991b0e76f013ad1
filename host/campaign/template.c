#include "campaign/template.h"

#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/fail.h"

/* Linux takes 128 KiB in one argument. */
enum { LONGEST_TEXT = 100000, DEEPEST_NESTING = 32 };

#define VARIABLE "metrihost_"

/* Where in a script a character stands. */
enum context { BARE, SINGLE_QUOTES, DOUBLE_QUOTES, BACKQUOTES, ARITHMETIC, COMMENT };

/* Whether the word being read goes to a second shell, as in `sh -c WORD` and `eval WORD...`. */
enum template_handover { KEPT, AFTER_SHELL, WORD_HANDED_OVER, REST_HANDED_OVER };

struct level {
    enum context context;
    enum template_handover handover;
    const char *word; /* where the current one began */
};

struct scan {
    const char *start, *at;
    struct bindings *bindings;
    struct level nesting[DEEPEST_NESTING + 1];
    size_t depth;
    bool here_document;
    FILE *out;
    char *text;
    size_t size;
};

size_t template_name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] & 0x80)
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

size_t template_parameter_length(const char *text)
{
    size_t length = template_name_length(text);
    while (length && text[length] == '-' && isalnum((unsigned char)text[length + 1])) {
        length += 1 + strspn(text + length + 1, "0123456789");
        length += template_name_length(text + length);
    }
    return length;
}

char *template_expand_tilde(const char *text)
{
    if (*text != '~')
        return xstrdup(text);
    const char *rest = strchrnul(text, '/');
    AUTO_FREE char *user = xstrndup(text + 1, (size_t)(rest - text - 1));
    const char *home = *user ? NULL : getenv("HOME");
    if (!home) {
        const struct passwd *entry = *user ? getpwnam(user) : getpwuid(getuid());
        home = entry ? entry->pw_dir : NULL;
    }
    return home ? xasprintf("%s%s", home, rest) : xstrdup(text);
}

static void scan_open(struct scan *scan, const char *template, struct bindings *bindings)
{
    *scan = (struct scan){.start = template, .at = template, .bindings = bindings};
    scan->nesting[0].word = template;
    scan->out = xopen_memstream(&scan->text, &scan->size);
}

static void scan_close(struct scan *scan)
{
    fclose(scan->out);
    free(scan->text);
}

/* What was written since the last call. */
static char *scan_take(struct scan *scan)
{
    fclose(scan->out);
    char *text = scan->text;
    scan->out = xopen_memstream(&scan->text, &scan->size);
    return text;
}

static void copy(struct scan *scan, size_t count)
{
    count = strnlen(scan->at, count);
    fwrite(scan->at, 1, count, scan->out);
    scan->at += count;
}

static const char *closest_name(const struct bindings *bindings, const char *name)
{
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (binding, bindings)
        strings_add(&names, binding->name);
    const char *meant = text_suggest(name, &names);
    return meant ? bindings->items[strings_find(&names, meant)].name : NULL;
}

/* The length of the name in "{NAME}" at `text`. In awk's {a-b}, the hyphen is a minus. */
static size_t placeholder_length(const struct bindings *bindings, const char *text)
{
    size_t length = *text == '{' ? template_parameter_length(text + 1) : 0;
    if (!length || text[1 + length] != '}')
        return 0;
    AUTO_FREE char *name = xstrndup(text + 1, length);
    const char *meant = strchr(name, '-') ? closest_name(bindings, name) : name;
    return meant && (meant == name || strpbrk(meant, "-_")) ? length : 0;
}

static int refuse_unknown(const struct bindings *bindings, const char *name)
{
    const char *meant = closest_name(bindings, name);
    if (meant)
        return fail(EINVAL, "{%s} is no parameter; did you mean {%s}?", name, meant);
    return fail(EINVAL,
                "{%s} is no parameter; list it under 'parameters', or write {{%s}} to keep the "
                "braces",
                name, name);
}

/*
 * Passes over a placeholder and sets *found, or copies an escaped one. Returns 1 for either, and 0
 * if neither stands here.
 */
static int take_placeholder(struct scan *scan, struct binding **found)
{
    const char *at = scan->at;
    *found = NULL;
    fflush(scan->out);
    if (scan->size > LONGEST_TEXT)
        return fail(E2BIG, "it comes to over %d bytes; put it into a script", LONGEST_TEXT);
    if (!scan->bindings || *at != '{' || (at > scan->start && at[-1] == '$'))
        return 0;
    size_t length = placeholder_length(scan->bindings, at + 1);
    if (length && text_starts_with(at + 2 + length, "}}")) {
        scan->at++;
        copy(scan, length + 2);
        scan->at++;
        return 1;
    }
    length = placeholder_length(scan->bindings, at);
    if (!length)
        return 0;
    AUTO_FREE char *name = xstrndup(at + 1, length);
    array_for_each (binding, scan->bindings) {
        if (strcmp(binding->name, name) == 0) {
            binding->used = true;
            scan->at += length + 2;
            *found = binding;
            return 1;
        }
    }
    return refuse_unknown(scan->bindings, name);
}

/* As take_placeholder, and writes the value. */
static int take_value(struct scan *scan)
{
    struct binding *binding;
    int taken = take_placeholder(scan, &binding);
    if (binding)
        fputs(binding->value, scan->out);
    return taken;
}

int template_text(const char *template, struct bindings *bindings, char **text)
{
    CLEANUP(scan_close) struct scan scan;
    scan_open(&scan, template, bindings);
    while (*scan.at) {
        int taken = take_value(&scan);
        if (taken < 0)
            return taken;
        if (!taken)
            copy(&scan, 1);
    }
    *text = scan_take(&scan);
    return 0;
}

static enum template_handover handover_after(const char *word, enum template_handover before)
{
    if (before == REST_HANDED_OVER || text_matches(basename(word), "@(eval|ssh)"))
        return REST_HANDED_OVER;
    if (text_matches(basename(word), "?(a|ba|da|k|z|c|tc)sh"))
        return AFTER_SHELL;
    if (before == AFTER_SHELL && text_matches(word, "-[!-]*") && strchr(word, 'c'))
        return WORD_HANDED_OVER;
    return before == WORD_HANDED_OVER && *word && *word != '-' ? KEPT : before;
}

static void end_word(struct level *level, const char *end)
{
    AUTO_FREE char *word = xstrndup(level->word, (size_t)(end - level->word));
    level->handover = isblank((unsigned char)*end) ? handover_after(word, level->handover) : KEPT;
    level->word = end + 1;
}

static void enter(struct scan *scan, enum context context, size_t length)
{
    copy(scan, length);
    scan->nesting[++scan->depth] = (struct level){context, KEPT, scan->at};
}

static void leave(struct scan *scan)
{
    if (scan->nesting[scan->depth--].context == COMMENT)
        end_word(&scan->nesting[scan->depth], scan->at);
    copy(scan, 1);
}

/*
 * Copies the next piece of a script and keeps track of quotes. Values are never part of the code,
 * so syntax that this misreads can cost a value its quotes but cannot run it.
 */
static void copy_syntax(struct scan *scan)
{
    static const char closers[] = {
        [BARE] = ')',       [SINGLE_QUOTES] = '\'', [DOUBLE_QUOTES] = '"',
        [BACKQUOTES] = '`', [ARITHMETIC] = ')',     [COMMENT] = '\n'};
    enum context context = scan->nesting[scan->depth].context;
    bool literal = context == SINGLE_QUOTES || context == COMMENT;
    bool code = context == BARE || context == BACKQUOTES;
    char next = *scan->at;
    scan->here_document |= code && text_starts_with(scan->at, "<<");
    if (code && strchr(" \t\n;&|", next))
        end_word(&scan->nesting[scan->depth], scan->at);

    if (scan->depth > 0 && next == closers[context])
        leave(scan);
    else if (!literal && text_starts_with(scan->at, "$(("))
        enter(scan, ARITHMETIC, 2);
    else if (!literal && text_starts_with(scan->at, "$("))
        enter(scan, BARE, 2);
    else if (!literal && next == '`')
        enter(scan, BACKQUOTES, 1);
    else if ((code || context == ARITHMETIC) && next == '(')
        enter(scan, code ? BARE : ARITHMETIC, 1);
    else if (code && (next == '\'' || next == '"'))
        enter(scan, next == '"' ? DOUBLE_QUOTES : SINGLE_QUOTES, 1);
    else if (code && next == '#' && scan->at == scan->nesting[scan->depth].word)
        enter(scan, COMMENT, 1);
    else
        copy(scan, !literal && next == '\\' ? 2 : 1);
}

static bool is_integer(const char *text)
{
    text += *text == '-';
    return *text && !text[strspn(text, "0123456789")];
}

bool template_is_plain(const char *text)
{
    return *text && !strpbrk(text, " \t\n'\"$`\\|&;<>()*?[]{}#~!");
}

static bool is_handed_over(const struct scan *scan)
{
    for (size_t depth = 0; depth <= scan->depth; depth++)
        if (scan->nesting[depth].handover >= WORD_HANDED_OVER)
            return true;
    return false;
}

static int write_reference(struct scan *scan, const struct binding *binding)
{
    enum context context = scan->nesting[scan->depth].context;
    if (scan->here_document)
        return fail(EINVAL,
                    "{%s} follows a here-document (<<); give it a name under 'environment' and "
                    "use that variable",
                    binding->name);
    if (context == ARITHMETIC && !is_integer(binding->value))
        return fail(EINVAL, "{%s} is used in $((...)), but its value '%s' is no whole number",
                    binding->name, binding->value);
    if (is_handed_over(scan) && *binding->value && !template_is_plain(binding->value))
        return fail(EINVAL,
                    "a second shell would run the value '%s' of {%s} as code; leave that "
                    "shell out, or give the value a name under 'environment' and use that variable",
                    binding->value, binding->name);
    bool bare = context == BARE || context == BACKQUOTES;
    fputs(context == SINGLE_QUOTES ? "'\"" : bare ? "\"" : "", scan->out);
    fprintf(scan->out, "${" VARIABLE "%td}", binding - scan->bindings->items);
    fputs(context == SINGLE_QUOTES ? "\"'" : bare ? "\"" : "", scan->out);
    return 0;
}

int template_script(const char *template, struct bindings *bindings, char **script)
{
    CLEANUP(scan_close) struct scan scan;
    scan_open(&scan, template, bindings);
    size_t count = bindings ? bindings->count : 0;
    AUTO_FREE bool *referred_to = xcalloc(count + 1, sizeof(bool));
    while (*scan.at) {
        struct binding *binding;
        int taken = take_placeholder(&scan, &binding);
        if (binding && bindings) {
            referred_to[binding - bindings->items] = true;
            taken = write_reference(&scan, binding);
        } else if (scan.depth == DEEPEST_NESTING) {
            taken = fail(E2BIG, "it nests over %d deep; put it into a script", DEEPEST_NESTING);
        } else if (!taken) {
            copy_syntax(&scan);
        }
        if (taken < 0)
            return taken;
    }
    AUTO_FREE char *body = scan_take(&scan);
    for (size_t i = 0; i < count; i++) {
        if (!referred_to[i])
            continue;
        fprintf(scan.out, VARIABLE "%zu=", i);
        text_write_quoted(scan.out, bindings->items[i].value);
        fputs("; ", scan.out);
    }
    fputs(body, scan.out);
    *script = scan_take(&scan);
    return 0;
}

/* Reserved words, and utilities that only a shell has. */
static bool starts_with_shell_word(const char *command)
{
    AUTO_FREE char *word = xstrndup(command, strcspn(command, " \t"));
    size_t name = template_name_length(command);
    return (name && command[name] == '=') ||
           text_matches(word,
                        "@(.|:|\\!|alias|break|case|cd|command|continue|eval|exec|exit|export|"
                        "for|getopts|hash|if|read|readonly|set|shift|source|times|trap|type|"
                        "ulimit|umask|unset|wait|until|while|jobs|return|local|unalias)");
}

/* Writes one word without its quotes. False at anything that a shell would act on. */
static bool take_word(struct scan *scan)
{
    char quote = 0;
    if (strchr("#~", *scan->at))
        return false;
    while (*scan->at && (quote || !isblank((unsigned char)*scan->at))) {
        int taken = take_value(scan);
        if (taken < 0)
            return false;
        if (taken)
            continue;
        char next = *scan->at;
        if (quote ? next == quote : next == '\'' || next == '"') {
            quote = quote ? 0 : next;
            scan->at++;
        } else if (quote != '\'' && strchr(quote ? "$`\\" : "$`\\|&;<>()*?[{\n", next)) {
            return false;
        } else {
            copy(scan, 1);
        }
    }
    return !quote;
}

bool template_words(const char *template, struct bindings *bindings, struct strings *words)
{
    CLEANUP(scan_close) struct scan scan;
    scan_open(&scan, template, bindings);
    while (*(scan.at += strspn(scan.at, " \t"))) {
        if (!take_word(&scan))
            return false;
        AUTO_FREE char *word = scan_take(&scan);
        strings_add(words, word);
    }
    return words->count > 0 && !starts_with_shell_word(template + strspn(template, " \t"));
}

char *template_quote(const struct strings *words)
{
    CLEANUP(scan_close) struct scan scan;
    scan_open(&scan, "", NULL);
    array_for_each (word, words) {
        if (word != words->items)
            fputc(' ', scan.out);
        if (template_is_plain(*word))
            fputs(*word, scan.out);
        else
            text_write_quoted(scan.out, *word);
    }
    return scan_take(&scan);
}
