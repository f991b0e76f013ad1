#include <ctype.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "selftest/selftest.h"

/* What is known to be personal. A folder's name may hold spaces, or be relative. */
struct personal_words {
    struct strings folders, hosts, users;
};

static void personal_words_free(struct personal_words *words)
{
    strings_free(&words->folders);
    strings_free(&words->hosts);
    strings_free(&words->users);
}

static void add_word(struct strings *words, const char *word)
{
    if (word && strlen(word) > 1)
        strings_add(words, word);
}

static void find_personal_words(struct personal_words *words)
{
    AUTO_FREE char *prefix = files_installed("");
    add_word(&words->folders, prefix);
    add_word(&words->folders, getenv("TMPDIR"));
    add_word(&words->folders, getenv("HOME"));

    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    add_word(&words->hosts, host);
    host[strcspn(host, ".")] = '\0';
    add_word(&words->hosts, host);

    /* "root" names no one, and remedies need the word. */
    const struct passwd *user = getuid() ? getpwuid(getuid()) : NULL;
    add_word(&words->users, user ? user->pw_name : NULL);
    add_word(&words->users, getenv("SUDO_USER"));
}

/* The length of the first of `words` that stands whole at `text`, or 0. */
static size_t match_word(const struct strings *words, const char *text)
{
    array_for_each (word, words) {
        size_t length = strlen(*word);
        if (text_starts_with(text, *word) &&
            !(isalnum((unsigned char)text[length - 1]) && isalnum((unsigned char)text[length])))
            return length;
    }
    return 0;
}

/* A remedy has its paths quoted for the shell, with backslashes. */
static size_t path_length(const char *text, size_t known)
{
    size_t length = known;
    while (text[length] && !strchr(" \t\n`'\"():;,", text[length]))
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length;
}

static size_t match_path(const struct personal_words *words, const char *text)
{
    size_t known = match_word(&words->folders, text);
    bool is_kernels = text_starts_with(text, "/proc/") || text_starts_with(text, "/sys/");
    return known || (*text == '/' && !is_kernels) ? path_length(text, known) : 0;
}

static size_t match_uuid(const char *text)
{
    if (!text_starts_with(text, "GPU-") && !text_starts_with(text, "MIG-"))
        return 0;
    size_t kind = strlen("GPU-"), digits = strspn(text + kind, "0123456789abcdef-");
    return digits ? kind + digits : 0;
}

/* Gives what stands for the word at `text`, and its length; or NULL. */
static const char *replacement(const struct personal_words *words, const char *text,
                               bool may_be_path, size_t *length)
{
    if (may_be_path && (*length = match_path(words, text)))
        return "PATH";
    if ((*length = match_uuid(text)))
        return "UUID";
    if ((*length = match_word(&words->hosts, text)))
        return "HOST";
    if ((*length = match_word(&words->users, text)))
        return "USER";
    return NULL;
}

char *text_anonymous(const char *text)
{
    CLEANUP(personal_words_free) struct personal_words words = {0};
    find_personal_words(&words);
    char *copy = NULL;
    size_t length;
    FILE *out = xopen_memstream(&copy, NULL);
    for (const char *at = text; *at; at += length) {
        unsigned char before = at == text ? ' ' : (unsigned char)at[-1];
        bool may_be_path = strchr(" \t\n`'\"(=:", before) != NULL;
        const char *name = isalnum(before) ? NULL : replacement(&words, at, may_be_path, &length);
        if (name) {
            fputs(name, out);
        } else {
            fputc(*at, out);
            length = 1;
        }
    }
    fclose(out);
    return copy;
}
