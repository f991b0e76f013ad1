#include "record/sets.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"
#include "record/cpuinfo.h"

#define FOLDER "share/metrihost/sets"
#define SUFFIX ".set"
#define FORMAT "1"
#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0" /* in text pasted from a web page */

#define ALL_FAMILIES "all"
#define OTHER_FAMILIES "other"

enum { LARGEST_FILE = 64 * 1024 };

/* One set in the making, from its own file and those that it includes. */
struct set_loader {
    struct set *set;
    const char *family;
    struct strings files; /* each is read once, so includes cannot form a circle */
};

/* One of those files. */
struct set_parser {
    struct set_loader *loader;
    bool is_included;
    bool is_skipping; /* its present lines are for other CPUs */
    bool has_variants, has_found_variant;
};

static bool has_suffix(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && !strcmp(dot, SUFFIX);
}

/* The suffix must not decide between flops and flops-dp. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    AUTO_FREE char *left = xstrndup((*a)->d_name, strcspn((*a)->d_name, "."));
    AUTO_FREE char *right = xstrndup((*b)->d_name, strcspn((*b)->d_name, "."));
    return strcmp(left, right);
}

void set_list_installed(struct strings *names)
{
    AUTO_FREE char *folder = files_installed(FOLDER);
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, by_name);
    for (int i = 0; i < count; i++) {
        char *name = entries[i]->d_name;
        if (has_suffix(name)) {
            *strrchr(name, '.') = '\0';
            strings_add(names, name);
        }
        free(entries[i]);
    }
}

/* A '#' within a word is part of it. */
static void strip_comment_and_blanks(char *line)
{
    char *end = line;
    while (*end && !(*end == '#' && (end == line || isblank((unsigned char)end[-1]))))
        end++;
    while (end > line && isblank((unsigned char)end[-1]))
        end--;
    *end = '\0';
}

/* People put blanks after commas, and a comma at the end of a line. */
static int take_events(struct set_parser *parser, const char *list)
{
    CLEANUP(strings_free) struct strings words = {0};
    strings_split(&words, list, BLANKS ",");
    AUTO_FREE char *events = strings_join(&words, ",");
    if (*events)
        strings_add(&parser->loader->set->events, events);
    return 0;
}

static int take_formula(struct set_parser *parser, const char *definition)
{
    strings_add(&parser->loader->set->formulas, definition);
    return 0;
}

static void extend(char **text, const char *more)
{
    AUTO_FREE char *before = *text;
    *text = xasprintf("%s%s%s", before, *before ? " " : "", more);
}

static int take_description(struct set_parser *parser, const char *text)
{
    if (!parser->is_included)
        extend(&parser->loader->set->description, text);
    return 0;
}

static int take_counts(struct set_parser *parser, const char *text)
{
    if (!parser->is_included)
        extend(&parser->loader->set->counts, text);
    return 0;
}

static int take_cannot(struct set_parser *parser, const char *text)
{
    if (!*text)
        return fail(EINVAL, "`cannot` needs a reason");
    extend(&parser->loader->set->cannot, text);
    return 0;
}

static int take_instead(struct set_parser *parser, const char *names)
{
    if (!parser->is_included)
        strings_split(&parser->loader->set->instead, names, BLANKS ",");
    return 0;
}

static int take_format(struct set_parser *parser, const char *number)
{
    if (strcmp(number, FORMAT) != 0)
        return fail(EINVAL, "this metrihost reads sets of format " FORMAT ", not '%.40s'", number);
    return 0;
}

static int check_family(const char *name)
{
    CLEANUP(strings_free) struct strings known = {0};
    cpuinfo_list_families(&known);
    strings_add(&known, OTHER_FAMILIES);
    if (strings_contain(&known, name))
        return 0;
    AUTO_FREE char *all = strings_join(&known, ", ");
    return fail(EINVAL, "there is no family '%.40s'; write " ALL_FAMILIES " alone, or some of: %s",
                name, all);
}

static int take_family(struct set_parser *parser, const char *list)
{
    parser->is_skipping = false;
    if (strcmp(list, ALL_FAMILIES) == 0)
        return 0;
    CLEANUP(strings_free) struct strings names = {0};
    strings_split(&names, list, BLANKS ",");
    int error = names.count ? 0 : check_family("");
    bool is_named = false;
    array_for_each (name, &names) {
        error = error ? error : check_family(*name);
        is_named |= cpuinfo_family_is(parser->loader->family, *name);
    }
    bool is_other = !parser->has_found_variant && strings_contain(&names, OTHER_FAMILIES);
    parser->is_skipping = !is_named && !is_other;
    parser->has_variants = true;
    parser->has_found_variant |= !parser->is_skipping;
    return error;
}

static int load_installed(struct set_parser *parser, const char *name);

static int take_includes(struct set_parser *parser, const char *list)
{
    CLEANUP(strings_free) struct strings names = {0};
    strings_split(&names, list, BLANKS ",");
    array_for_each (name, &names) {
        if (strchr(*name, '/'))
            return fail(EINVAL, "only an installed set can be included, not '%.40s'", *name);
        struct set_parser inner = {.loader = parser->loader, .is_included = true};
        int error = load_installed(&inner, *name);
        if (error)
            return error;
    }
    return 0;
}

static const struct {
    const char *key;
    int (*take)(struct set_parser *parser, const char *value);
} keys[] = {
    {"format", take_format}, {"description", take_description}, {"family", take_family},
    {"events", take_events}, {"derive", take_formula},          {"include", take_includes},
    {"counts", take_counts}, {"cannot", take_cannot},           {"instead", take_instead},
};

static int parse_line(struct set_parser *parser, char *line)
{
    strip_comment_and_blanks(line);
    char *key = line + strspn(line, BLANKS);
    if (!*key)
        return 0;
    for (const char *at = key; *at; at++)
        if (iscntrl((unsigned char)*at) && *at != '\t')
            return fail(EINVAL, "it holds a control character; remove that");
    char *key_end = key + strcspn(key, BLANKS ":");
    const char *value = key_end + strspn(key_end, BLANKS ":");
    *key_end = '\0';

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (strcasecmp(key, keys[i].key) != 0)
            continue;
        bool is_skipped = parser->is_skipping && keys[i].take != take_family;
        return is_skipped ? 0 : keys[i].take(parser, value);
    }
    return fail(EINVAL,
                "a line begins with format, description, family, events, derive, include, counts, "
                "cannot or instead, not '%.40s'",
                key);
}

static int parse_text(struct set_parser *parser, char *text, const char *path)
{
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (char *at = text; (at = strstr(at, NO_BREAK_SPACE));)
        memset(at, ' ', strlen(NO_BREAK_SPACE));
    for (int number = 1; *text; number++) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        text = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        int error = parse_line(parser, line);
        if (error)
            return fail_context(error, "%s:%d", path, number);
    }
    struct set *set = parser->loader->set;
    if (parser->has_variants && !parser->has_found_variant && !*set->cannot)
        extend(&set->cannot, "it has no variant for this CPU");
    if (!parser->is_included && !set->events.count && !*set->cannot)
        return fail(EINVAL, "%s names no event; add a line such as `events cycles`", path);
    return 0;
}

static int load_file(struct set_parser *parser, const char *path)
{
    if (strings_contain(&parser->loader->files, path))
        return 0;
    strings_add(&parser->loader->files, path);
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(errno, "cannot open the set %s: %m", path);
    AUTO_FREE char *text = xcalloc(LARGEST_FILE + 2, 1);
    size_t size = fread(text, 1, LARGEST_FILE + 1, file);
    int error = ferror(file) ? fail(errno, "cannot read the set %s: %m", path) : 0;
    fclose(file);
    if (error)
        return error;
    if (size > LARGEST_FILE)
        return fail(EFBIG, "%s is no set: one has at most %d KiB", path, LARGEST_FILE / 1024);
    if (strlen(text) != size)
        return fail(EINVAL, "%s holds zero bytes, as UTF-16 does; save it as UTF-8", path);
    return parse_text(parser, text, path);
}

static int load_installed(struct set_parser *parser, const char *name)
{
    AUTO_FREE char *relative = xasprintf(FOLDER "/%s" SUFFIX, name);
    AUTO_FREE char *path = files_installed(relative);
    int error = load_file(parser, path);
    if (error != -ENOENT)
        return error;

    CLEANUP(strings_free) struct strings names = {0};
    set_list_installed(&names);
    const char *close = text_suggest(name, &names);
    if (close)
        return fail(EINVAL, "there is no set '%s'; did you mean '%s'?", name, close);
    AUTO_FREE char *all = strings_join(&names, ", ");
    if (parser->is_included)
        return fail(EINVAL, "there is no set '%s'; include one of: %s", name, all);
    return fail(EINVAL,
                "there is no set '%s'; give the path of a file, such as ./%s, or one of: %s", name,
                name, all);
}

int set_load(struct set *set, const char *name, const char *family)
{
    *set = (struct set){.description = xstrdup(""), .counts = xstrdup(""), .cannot = xstrdup("")};
    struct set_loader loader = {.set = set, .family = family};
    struct set_parser parser = {.loader = &loader};
    bool is_path = strchr(name, '/') || has_suffix(name);
    int error = is_path ? load_file(&parser, name) : load_installed(&parser, name);
    strings_free(&loader.files);
    if (error)
        set_free(set);
    return error;
}

void set_free(struct set *set)
{
    free(set->description);
    free(set->counts);
    free(set->cannot);
    strings_free(&set->instead);
    strings_free(&set->events);
    strings_free(&set->formulas);
    *set = (struct set){0};
}
