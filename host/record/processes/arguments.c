/* A command line can hold a password, but the name of a file that exists is no secret. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "record/processes/task_files.h"

/* Each look-up may go to a file server. */
enum { LONGEST_LINE = 32 << 10, MOST_LOOKUPS = 64 };

static bool is_file(int folder, const char *word)
{
    struct statx status;
    return statx(folder, word, AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
           !S_ISDIR(status.stx_mode);
}

static bool may_be_file(const char *word)
{
    return *word != '-' || strchr(word, '=');
}

/* FILE, or KEY=FILE as in --input=FILE. */
static bool names_file(int folder, const char *word)
{
    const char *equals = strchr(word, '=');
    return (*word != '-' && is_file(folder, word)) || (equals && is_file(folder, equals + 1));
}

static void write_word(FILE *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789%+,-./:=@_";
    if (*word && !word[strspn(word, plain)])
        fputs(word, out);
    else
        text_write_quoted(out, word);
}

char *task_arguments(pid_t pid, bool whole)
{
    char path[32], line[LONGEST_LINE + 1];
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    CLEANUP(files_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, line, LONGEST_LINE);
    if (length <= 0)
        return NULL;
    line[length] = '\0';
    snprintf(path, sizeof path, "/proc/%d/cwd", pid);
    CLEANUP(files_close) int folder = open(path, O_PATH | O_CLOEXEC);

    char *text;
    size_t kept = 0, lookups = 0;
    FILE *out = xopen_memstream(&text, NULL);
    for (const char *word = line; word < line + length; word += strlen(word) + 1) {
        if (!whole && (word == line || (may_be_file(word) && lookups++ >= MOST_LOOKUPS) ||
                       !names_file(folder, word)))
            continue;
        if (kept++)
            fputc(' ', out);
        write_word(out, word);
    }
    fclose(out);
    return text;
}
