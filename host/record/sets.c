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

#define FOLDER "share/metrihost/sets"
#define SUFFIX ".set"
#define FORMAT "1"
#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0" /* in text pasted from a web page */

enum { LARGEST_FILE = 64 * 1024 };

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
static void add_events(struct set *set, const char *list)
{
    CLEANUP(strings_free) struct strings words = {0};
    strings_split(&words, list, BLANKS);
    AUTO_FREE char *joined = strings_join(&words, ",");
    strings_free(&words);
    strings_split(&words, joined, ",");
    AUTO_FREE char *events = strings_join(&words, ",");
    if (*events)
        strings_add(&set->events, events);
}

static int parse_line(struct set *set, char *line)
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

    if (!strcasecmp(key, "events")) {
        add_events(set, value);
    } else if (!strcasecmp(key, "derive")) {
        strings_add(&set->formulas, value);
    } else if (!strcasecmp(key, "description")) {
        AUTO_FREE char *before = set->description;
        set->description = xasprintf("%s%s%s", before, *before ? " " : "", value);
    } else if (strcasecmp(key, "format") != 0) {
        return fail(EINVAL, "a line begins with format, description, events or derive, not '%.40s'",
                    key);
    } else if (strcmp(value, FORMAT) != 0) {
        return fail(EINVAL, "this metrihost reads sets of format " FORMAT ", not '%.40s'", value);
    }
    return 0;
}

static int parse_text(struct set *set, char *text, const char *path)
{
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (char *at = text; (at = strstr(at, NO_BREAK_SPACE));)
        memset(at, ' ', strlen(NO_BREAK_SPACE));
    for (int number = 1; *text; number++) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        text = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        int error = parse_line(set, line);
        if (error)
            return fail_context(error, "%s:%d", path, number);
    }
    if (!set->events.count)
        return fail(EINVAL, "%s names no event; add a line such as `events cycles`", path);
    return 0;
}

static int load_file(struct set *set, const char *path)
{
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
    set->description = xstrdup("");
    return parse_text(set, text, path);
}

static int load_installed(struct set *set, const char *name)
{
    AUTO_FREE char *relative = xasprintf(FOLDER "/%s" SUFFIX, name);
    AUTO_FREE char *path = files_installed(relative);
    int error = load_file(set, path);
    if (error != -ENOENT)
        return error;

    CLEANUP(strings_free) struct strings names = {0};
    set_list_installed(&names);
    const char *close = text_suggest(name, &names);
    if (close)
        return fail(ENOENT, "there is no set '%s'; did you mean '%s'?", name, close);
    AUTO_FREE char *all = strings_join(&names, ", ");
    return fail(ENOENT,
                "there is no set '%s'; give the path of a file, such as ./%s, or one of: %s", name,
                name, all);
}

int set_load(struct set *set, const char *name)
{
    *set = (struct set){0};
    bool is_path = strchr(name, '/') || has_suffix(name);
    int error = is_path ? load_file(set, name) : load_installed(set, name);
    if (error)
        set_free(set);
    return error;
}

void set_free(struct set *set)
{
    free(set->description);
    strings_free(&set->events);
    strings_free(&set->formulas);
    *set = (struct set){0};
}
