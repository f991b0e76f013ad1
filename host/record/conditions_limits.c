#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "model/conditions.h"
#include "record/cgroup.h"
#include "record/conditions.h"
#include "record/kernel_file.h"

enum { MILLI = 1000 };

/* v1 has no word for "no limit", but the largest multiple of a page. */
#define NO_LIMIT (UINT64_C(1) << 62)

/* For "max" and -1 too. */
static uint64_t read_limit(const char *folder, const char *name)
{
    AUTO_FREE char *text = kernel_file_read("%s/%s", folder, name);
    uint64_t limit;
    return kernel_file_number(text, "", &limit) ? MIN(limit, NO_LIMIT) : NO_LIMIT;
}

static uint64_t milli_cpus(uint64_t quota_us, uint64_t period_us)
{
    return quota_us < NO_LIMIT && period_us ? quota_us * MILLI / period_us : NO_LIMIT;
}

static uint64_t read_v1_quota(const char *folder)
{
    uint64_t quota_us = read_limit(folder, "cpu.cfs_quota_us");
    return quota_us < NO_LIMIT ? milli_cpus(quota_us, read_limit(folder, "cpu.cfs_period_us"))
                               : NO_LIMIT;
}

/* "QUOTA PERIOD" */
static uint64_t read_v2_quota(const char *folder)
{
    AUTO_FREE char *text = kernel_file_read("%s/cpu.max", folder);
    uint64_t quota_us, period_us;
    if (!kernel_file_number(text, "", &quota_us) ||
        !kernel_file_number(strchrnul(text, ' '), "", &period_us))
        return NO_LIMIT;
    return milli_cpus(quota_us, period_us);
}

static uint64_t read_v1_memory(const char *folder)
{
    return read_limit(folder, "memory.limit_in_bytes");
}

/* Past memory.high the kernel reclaims and throttles, which is as good as a limit. */
static uint64_t read_v2_memory(const char *folder)
{
    uint64_t most = read_limit(folder, "memory.max"), high = read_limit(folder, "memory.high");
    return MIN(most, high);
}

struct cgroup_limit {
    uint64_t value;
    char *folder; /* that sets it; NULL if none does */
};

static struct cgroup_limit find_tightest(const struct cgroup_folder *folder,
                                         uint64_t (*read)(const char *))
{
    struct cgroup_limit tightest = {.value = NO_LIMIT};
    if (!folder)
        return tightest;
    AUTO_FREE char *path = xstrdup(folder->path);
    for (char *end = strchr(path, '\0'); end; end = strrchr(path + folder->mount_length, '/')) {
        *end = '\0';
        uint64_t value = read(path);
        if (value >= tightest.value)
            continue;
        free(tightest.folder);
        tightest = (struct cgroup_limit){.value = value, .folder = xstrdup(path)};
    }
    return tightest;
}

/* A controller that has a v1 hierarchy is absent from v2. */
struct throttling conditions_record_limits(struct channel *channel, const struct cgroup *cgroup)
{
    const struct cgroup_folder *v2 = cgroup_folder(cgroup, "");
    const struct cgroup_folder *v1 = cgroup_folder(cgroup, "memory");
    struct cgroup_limit memory =
        v1 ? find_tightest(v1, read_v1_memory) : find_tightest(v2, read_v2_memory);
    if (memory.folder)
        channel_number_fact(channel, FACT_MEMORY_LIMIT_BYTES, memory.value);
    free(memory.folder);

    v1 = cgroup_folder(cgroup, "cpu");
    struct cgroup_limit quota =
        v1 ? find_tightest(v1, read_v1_quota) : find_tightest(v2, read_v2_quota);
    if (!quota.folder)
        return (struct throttling){0};
    channel_number_fact(channel, FACT_CPU_QUOTA_MILLI, quota.value);
    char *path = xasprintf("%s/cpu.stat", quota.folder);
    free(quota.folder);
    if (v1)
        return (struct throttling){.path = path, .key = "throttled_time ", .unit_ns = 1};
    return (struct throttling){.path = path, .key = "throttled_usec ", .unit_ns = NS_PER_US};
}
