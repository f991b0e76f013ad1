#include "event.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The folder of all tracepoints, or NULL with an explanation. */
static const char *find_folder(void)
{
    static const char *const folders[] = {"/sys/kernel/tracing/events",
                                          "/sys/kernel/debug/tracing/events"};
    bool forbidden = false;
    for (size_t i = 0; i < LENGTH(folders); i++) {
        if (access(folders[i], R_OK | X_OK) == 0)
            return folders[i];
        forbidden |= errno == EACCES;
    }
    metrihost_fail(forbidden ? "tracepoints need read access to /sys/kernel/tracing: run as root"
                             : "tracepoints need tracefs: as root, "
                               "`mount -t tracefs nodev /sys/kernel/tracing`");
    return NULL;
}

static bool path_of_id(char path[PATH_MAX], const char *folder, const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && snprintf(path, PATH_MAX, "%s/%.*s/%s/id", folder, (int)(colon - name), name,
                             colon + 1) < PATH_MAX;
}

enum lookup tracepoint_each(const char *pattern, int (*visit)(const char *name, void *context),
                            void *context)
{
    const char *folder = find_folder();
    if (!folder)
        return LOOKUP_FAILED;
    char path[PATH_MAX];
    glob_t found;
    if (!path_of_id(path, folder, pattern) || glob(path, 0, NULL, &found) != 0)
        return LOOKUP_UNKNOWN;
    int error = 0;
    for (size_t i = 0; !error && i < found.gl_pathc; i++) {
        char *name = found.gl_pathv[i] + strlen(folder) + 1;
        *strrchr(name, '/') = '\0';
        *strchr(name, '/') = ':';
        error = visit(name, context);
    }
    globfree(&found);
    return error ? LOOKUP_FAILED : LOOKUP_FOUND;
}

enum lookup tracepoint_lookup(struct event *event, const char *name)
{
    const char *folder = find_folder();
    char path[PATH_MAX];
    if (!folder || !path_of_id(path, folder, name))
        return LOOKUP_FAILED;
    uint64_t id;
    int error = metrihost_read_u64(&id, "%s", path);
    if (error)
        return metrihost_fail("cannot read %s (%s): run as root", path, strerror(-error));
    struct encoding *encoding = event_add_encoding(event, NULL);
    if (!encoding)
        return LOOKUP_FAILED;
    encoding->attr.type = PERF_TYPE_TRACEPOINT;
    encoding->attr.config = id;
    event->description = "Hits of a kernel tracepoint";
    event->user_part = USER_PART_NONE;
    /* A probe costs an RCU grace period, and only ftrace's own records have rules of their own. */
    event->known_to_open = strncmp(name, "ftrace:", strlen("ftrace:")) != 0;
    return LOOKUP_FOUND;
}
