/* Where a cgroup's files are: in the v2 hierarchy, and in that of each v1 controller. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

struct cgroup_folder {
    char *controllers; /* with commas between; "" for v2 */
    char *path;
    size_t mount_length; /* of the start of `path`: no ancestor above that is visible */
};

/* An ARRAY. */
struct cgroup {
    struct cgroup_folder *items;
    size_t count;
};

/* What cannot be found is left out. */
void cgroup_of_process(struct cgroup *cgroup, pid_t pid);
/* `name` is a folder in any hierarchy, or a path as /proc/PID/cgroup has them. */
int cgroup_of_name(struct cgroup *cgroup, const char *name);
/* `controller` is one of v1, or "" for v2. NULL if the cgroup has no folder there. */
const struct cgroup_folder *cgroup_folder(const struct cgroup *cgroup, const char *controller);
void cgroup_free(struct cgroup *cgroup);

/* cgroup_of_process for the texts of /proc/self/mountinfo and /proc/PID/cgroup. */
void cgroup_parse(struct cgroup *cgroup, const char *mountinfo, const char *memberships);
