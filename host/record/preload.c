#include "record/preload.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process.h"
#include "common/fail.h"

/* The loader splits LD_PRELOAD at the first two, and expands the last. There is no escape. */
#define UNSAFE_IN_PRELOAD " :$"

/*
 * Gives a library a second name that LD_PRELOAD can hold. The link stays: programs that outlive the
 * run still load it, and nobody else may take its name.
 */
static int link_library(char **path)
{
    AUTO_FREE char *folder = xasprintf("/tmp/metrihost-%u", geteuid());
    struct stat status, file;
    if (mkdir(folder, 0755) == 0)
        chmod(folder, 0755); /* for --user, whatever the umask */
    if (lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & 022 || stat(*path, &file) < 0)
        return fail(EPERM,
                    "LD_PRELOAD cannot hold the path '%s', and %s is not a folder of yours alone; "
                    "install metrihost in a path without spaces or colons",
                    *path, folder);
    char *link = xasprintf("%s/library-%jx-%jx-%jx.so", folder, (uintmax_t)file.st_dev,
                           (uintmax_t)file.st_ino, (uintmax_t)status.st_ino);
    AUTO_FREE char *real = *path;
    *path = link;
    /* Replaced in one step, since the tree may have moved and other runs may be starting. */
    AUTO_FREE char *draft = xasprintf("%s.%d", link, getpid());
    if (symlink(real, draft) < 0 || rename(draft, link) < 0)
        return fail(errno, "cannot make %s: %m", link);
    return 0;
}

int preload_locate(const char *module, char **path)
{
    *path = files_module(module);
    if (access(*path, R_OK) < 0)
        return fail(errno, "cannot read %s: %m; install metrihost again", *path);
    return strpbrk(*path, UNSAFE_IN_PRELOAD) ? link_library(path) : 0;
}

const char *preload_getenv(const struct session *session, const char *name)
{
    const char *value = environment_get(name);
    size_t length = strlen(name);
    array_for_each (variable, &session->environment)
        if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=')
            value = *variable + length + 1;
    return value && *value ? value : NULL;
}

void preload_prepend(struct session *session, const char *name, const char *value)
{
    const char *theirs = preload_getenv(session, name);
    if (theirs)
        session_setenv(session, "%s=%s:%s", name, value, theirs);
    else
        session_setenv(session, "%s=%s", name, value);
}
