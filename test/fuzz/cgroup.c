/* The input is /proc/self/mountinfo, a '|', and /proc/PID/cgroup. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "record/cgroup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    char *memberships = strchrnul(text, '|');
    if (*memberships)
        *memberships++ = '\0';
    CLEANUP(cgroup_free) struct cgroup cgroup = {0};
    cgroup_parse(&cgroup, text, memberships);
    array_for_each (folder, &cgroup)
        if (folder->mount_length > strlen(folder->path))
            abort();
    cgroup_folder(&cgroup, "cpu");
    return 0;
}
