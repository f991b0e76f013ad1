#include "record/cgroup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "common/fail.h"
#include "record/kernel_file.h"

struct cgroup_mount {
    char *controllers; /* the options of v1, which name them; "" for v2 */
    char *root;        /* the cgroup that is mounted; "" for the topmost */
    char *point;
};

struct cgroup_mounts {
    struct cgroup_mount *items;
    size_t count;
};

static void mounts_free(struct cgroup_mounts *mounts)
{
    array_for_each (mount, mounts) {
        free(mount->controllers);
        free(mount->root);
        free(mount->point);
    }
    free(mounts->items);
}

/* mountinfo writes a blank or a backslash as \ and three octal digits. The caller frees it. */
static char *unescape(const char *word)
{
    char *text = xstrdup(word), *to = text;
    for (; *word; to++) {
        if (*word == '\\' && strspn(word + 1, "01234567") >= 3) {
            *to = (char)((word[1] - '0') << 6 | (word[2] - '0') << 3 | (word[3] - '0'));
            word += 4;
        } else {
            *to = *word++;
        }
    }
    *to = '\0';
    return text;
}

/* "ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS", as in proc(5). */
static struct cgroup_mounts parse_mounts(const char *mountinfo)
{
    enum { ROOT = 3, POINT, LEAST_WORDS = 9 };
    struct cgroup_mounts mounts = {0};
    CLEANUP(strings_free) struct strings lines = {0};
    strings_split(&lines, mountinfo, "\n");
    array_for_each (line, &lines) {
        bool is_v2 = strstr(*line, " - cgroup2 ");
        if (!is_v2 && !strstr(*line, " - cgroup "))
            continue;
        CLEANUP(strings_free) struct strings words = {0};
        strings_split(&words, *line, " ");
        if (words.count < LEAST_WORDS)
            continue;
        *array_push(&mounts) = (struct cgroup_mount){
            .controllers = xstrdup(is_v2 ? "" : words.items[words.count - 1]),
            .root = unescape(strcmp(words.items[ROOT], "/") == 0 ? "" : words.items[ROOT]),
            .point = unescape(words.items[POINT]),
        };
    }
    return mounts;
}

static bool has_controller(const char *controllers, const char *controller)
{
    if (!*controller || !*controllers)
        return *controller == *controllers;
    CLEANUP(strings_free) struct strings names = {0};
    strings_split(&names, controllers, ",");
    return strings_contain(&names, controller);
}

/* What follows `folder` in `path`, or NULL if that is not in it. */
static const char *below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    bool is_below = text_starts_with(path, folder) && (!path[length] || path[length] == '/');
    return is_below ? path + length : NULL;
}

/* NULL if the mount does not show that cgroup. The caller frees it. */
static char *folder_in(const struct cgroup_mount *mount, const char *path)
{
    const char *rest = below(path, mount->root);
    /* The kernel shows a cgroup outside our cgroup namespace as "/../NAME". */
    if (!rest || below(rest, "/.."))
        return NULL;
    return xasprintf("%s%s", mount->point, strcmp(rest, "/") == 0 ? "" : rest);
}

static void add_folder(struct cgroup *cgroup, const struct cgroup_mount *mount, const char *folder)
{
    *array_push(cgroup) = (struct cgroup_folder){.controllers = xstrdup(mount->controllers),
                                                 .path = xstrdup(folder),
                                                 .mount_length = strlen(mount->point)};
}

void cgroup_parse(struct cgroup *cgroup, const char *mountinfo, const char *memberships)
{
    CLEANUP(mounts_free) struct cgroup_mounts mounts = parse_mounts(mountinfo);
    CLEANUP(strings_free) struct strings lines = {0};
    strings_split(&lines, memberships, "\n");
    array_for_each (line, &lines) {
        /* "ID:CONTROLLERS:PATH" */
        const char *controllers = strchr(*line, ':');
        const char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        AUTO_FREE char *first = xstrndup(controllers, strcspn(controllers, ",:"));
        array_for_each (mount, &mounts) {
            AUTO_FREE char *folder = folder_in(mount, path + 1);
            if (folder && has_controller(mount->controllers, first))
                add_folder(cgroup, mount, folder);
        }
    }
}

void cgroup_of_process(struct cgroup *cgroup, pid_t pid)
{
    AUTO_FREE char *mountinfo = kernel_file_read("/proc/self/mountinfo");
    AUTO_FREE char *memberships = kernel_file_read("/proc/%d/cgroup", pid);
    cgroup_parse(cgroup, mountinfo, memberships);
}

/* As /proc/PID/cgroup would have it. The caller frees it. */
static char *path_of_name(const struct cgroup_mounts *mounts, const char *name)
{
    AUTO_FREE char *real = realpath(name, NULL);
    array_for_each (mount, mounts) {
        const char *rest = real ? below(real, mount->point) : NULL;
        if (rest)
            return xasprintf("%s%s", mount->root, rest);
    }
    return xasprintf("/%s", name + strspn(name, "/"));
}

int cgroup_of_name(struct cgroup *cgroup, const char *name)
{
    AUTO_FREE char *mountinfo = kernel_file_read("/proc/self/mountinfo");
    CLEANUP(mounts_free) struct cgroup_mounts mounts = parse_mounts(mountinfo);
    if (!mounts.count)
        return fail(ENOENT,
                    "no cgroup file system is mounted here; use -p with the processes' ids");
    AUTO_FREE char *path = path_of_name(&mounts, name);
    array_for_each (mount, &mounts) {
        AUTO_FREE char *folder = folder_in(mount, path);
        struct stat status;
        if (*name && folder && stat(folder, &status) == 0 && S_ISDIR(status.st_mode))
            add_folder(cgroup, mount, folder);
    }
    if (!cgroup->count)
        return fail(ENOENT, "there is no cgroup '%s'; /proc/PID/cgroup shows that of a process",
                    name);
    return 0;
}

const struct cgroup_folder *cgroup_folder(const struct cgroup *cgroup, const char *controller)
{
    array_for_each (folder, cgroup)
        if (has_controller(folder->controllers, controller))
            return folder;
    return NULL;
}

void cgroup_free(struct cgroup *cgroup)
{
    array_for_each (folder, cgroup) {
        free(folder->controllers);
        free(folder->path);
    }
    free(cgroup->items);
    *cgroup = (struct cgroup){0};
}
