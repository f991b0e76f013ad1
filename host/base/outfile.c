#include "base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "common/fail.h"

/* GLib, under the CTF exporter, raises SIGTRAP when it is out of memory. */
static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                    SIGXCPU, SIGXFSZ, SIGABRT, SIGTRAP};

static const char *volatile unfinished;

static void remove_unfinished(void)
{
    if (unfinished)
        files_remove_at(AT_FDCWD, unfinished);
    unfinished = NULL;
}

static void remove_and_die(int number)
{
    remove_unfinished();
    raise(number);
}

/* A signal that is ignored, or that the caller handles, stays so. */
static void swap_handlers(void (*from)(int), void (*to)(int))
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        struct sigaction old, new = {.sa_handler = to, .sa_flags = SA_RESETHAND};
        sigfillset(&new.sa_mask);
        if (sigaction(fatal_signals[i], NULL, &old) == 0 && old.sa_handler == from)
            sigaction(fatal_signals[i], &new, NULL);
    }
}

static void name_temporary(struct outfile *out)
{
    static bool removed_at_exit;
    if (!removed_at_exit)
        removed_at_exit = atexit(remove_unfinished) == 0 && at_quick_exit(remove_unfinished) == 0;
    AUTO_FREE char *copy = xstrdup(out->path);
    out->temporary = xasprintf("%s/.metrihost-%d-XXXXXX", dirname(copy), getpid());
    unfinished = out->temporary;
    swap_handlers(SIG_DFL, remove_and_die);
}

static int cannot_write(const struct outfile *out, int code)
{
    return fail(code, "cannot write %s: %m", out->path);
}

static mode_t masked(mode_t mode)
{
    mode_t mask = umask(0);
    umask(mask);
    return mode & ~mask;
}

/* rename would replace a symbolic link, so the output goes to the target of the link. */
static char *resolved(const char *path)
{
    char *real = realpath(path, NULL);
    return real ? real : xstrdup(path);
}

static int adopt(struct outfile *out, int fd)
{
    if (fd < 0)
        return cannot_write(out, errno);
    out->stream = fdopen(fd, "w");
    if (out->stream)
        return 0;
    int code = errno;
    close(fd);
    return cannot_write(out, code);
}

int outfile_open(struct outfile *out, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (strcmp(path, "-") == 0 || files_is_at(STDOUT_FILENO, path)) {
        out->path = xstrdup("to standard output");
        fflush(stdout);
        return adopt(out, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    }
    if (exists && S_ISDIR(old.st_mode))
        return fail(EISDIR, "%s is a folder; name a file to write", path);
    if (exists && !S_ISREG(old.st_mode)) {
        out->path = xstrdup(path);
        return adopt(out, open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC));
    }
    out->path = resolved(path);
    if (exists && access(path, W_OK) < 0)
        return cannot_write(out, errno);
    name_temporary(out);
    int error = adopt(out, mkostemp(out->temporary, O_CLOEXEC));
    /* Some file systems have no modes; the output is no worse for that. */
    if (!error)
        fchmod(fileno(out->stream), exists ? old.st_mode & ACCESSPERMS : masked(0666));
    return error;
}

int outfile_open_folder(struct outfile *out, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && files_any_named(path, "*") != 0)
        return fail(EEXIST, "%s exists, and is no empty folder; name a new one", path);
    out->path = resolved(path);
    name_temporary(out);
    if (!mkdtemp(out->temporary))
        return cannot_write(out, errno);
    chmod(out->temporary, exists ? old.st_mode & ALLPERMS : masked(0777));
    return 0;
}

static int close_stream(struct outfile *out)
{
    /* The errno of an earlier failed write is lost, but fflush usually fails in the same way. */
    errno = EIO;
    int code = fflush(out->stream) != 0 || ferror(out->stream) ? errno : 0;
    if (fclose(out->stream) != 0 && !code)
        code = errno;
    out->stream = NULL;
    return code;
}

int outfile_commit(struct outfile *out)
{
    int code = out->stream ? close_stream(out) : 0;
    if (!code && out->temporary && rename(out->temporary, out->path) < 0)
        code = errno;
    int error = code ? cannot_write(out, code) : 0;
    outfile_discard(out);
    return error;
}

void outfile_discard(struct outfile *out)
{
    if (out->stream)
        fclose(out->stream);
    if (out->temporary) {
        remove_unfinished();
        swap_handlers(remove_and_die, SIG_DFL);
    }
    free(out->temporary);
    free(out->path);
    *out = (struct outfile){0};
}

int outfile_spare_input(const char *path, const char *input)
{
    static const char stored[] = "*@(.otf2|.def|.evt|.marker|.jsonl|/journal|/runs.csv|/plan.json|"
                                 "/results.@(json|md|tex))";
    AUTO_FREE char *file = realpath(path, NULL);
    AUTO_FREE char *folder = realpath(input, NULL);
    struct stat status;
    if (!file || !folder || stat(folder, &status) < 0)
        return 0;
    AUTO_FREE char *below = xasprintf("%s/", S_ISDIR(status.st_mode) ? folder : dirname(folder));
    if (text_starts_with(file, below) && text_matches(file, stored))
        return fail(EEXIST, "%s is a part of the input; name another output", path);
    return 0;
}
