/* The files are those of the kernel's admin-guide/cgroup-v2.rst and cgroup-v1/. */
#include "plugin.h"

#include <string.h>

enum { NS_PER_US = 1000, MOST_FIELDS = 4 };

/* The unit of v1's user and system time. */
#define CLOCK_TICKS 0

struct field {
    /* It begins a line, and "" is the whole file. With a blank first, it is summed over devices. */
    const char *key;
    enum usage_field quantity;
    uint64_t unit;
};

/* A quantity comes from the first file that has it. Fields of one quantity add up. */
static const struct cgroup_file {
    const char *controller; /* "" for v2 */
    const char *name;
    struct field fields[MOST_FIELDS];
} files[] = {
    {"",
     "cpu.stat",
     {{"usage_usec ", CPU_TIME, NS_PER_US},
      {"user_usec ", USER_TIME, NS_PER_US},
      {"system_usec ", SYSTEM_TIME, NS_PER_US},
      {"throttled_usec ", THROTTLED_TIME, NS_PER_US}}},
    {"",
     "memory.stat",
     {{"anon ", FOOTPRINT, 1},
      {"file_mapped ", FOOTPRINT, 1},
      {"pgfault ", FAULTS, 1},
      {"pgmajfault ", MAJOR_FAULTS, 1}}},
    {"", "memory.current", {{"", CHARGED, 1}}},
    {"", "io.stat", {{" rbytes=", DISK_READ, 1}, {" wbytes=", DISK_WRITTEN, 1}}},
    {"", "pids.current", {{"", THREADS, 1}}},
    {"cpuacct", "cpuacct.usage", {{"", CPU_TIME, 1}}},
    {"cpuacct",
     "cpuacct.stat",
     {{"user ", USER_TIME, CLOCK_TICKS}, {"system ", SYSTEM_TIME, CLOCK_TICKS}}},
    {"cpu", "cpu.stat", {{"throttled_time ", THROTTLED_TIME, 1}}},
    {"memory",
     "memory.stat",
     {{"total_rss ", FOOTPRINT, 1},
      {"total_mapped_file ", FOOTPRINT, 1},
      {"total_pgfault ", FAULTS, 1},
      {"total_pgmajfault ", MAJOR_FAULTS, 1}}},
    {"memory", "memory.usage_in_bytes", {{"", CHARGED, 1}}},
    {"blkio",
     "blkio.throttle.io_service_bytes_recursive",
     {{" Read ", DISK_READ, 1}, {" Write ", DISK_WRITTEN, 1}}},
    {"pids", "pids.current", {{"", THREADS, 1}}},
};

static struct cgroup_state {
    bool is_probed, is_gone;
    quantity_set known;
    quantity_set given[LENGTH(files)]; /* what each is the first to tell */
    struct procfile open[LENGTH(files)];
    struct baseline baseline;
} cgroup;

static bool find_field(const char *text, const char *key, uint64_t *value)
{
    if (!*key)
        return procfile_numbers(text, value, 1);
    if (*key != ' ')
        return procfile_find(text, key, value);
    *value = 0; /* a device has no line before its first I/O */
    for (const char *at = text; (at = strstr(at, key)); at++) {
        uint64_t of_device;
        if (procfile_numbers(at + strlen(key), &of_device, 1))
            *value += of_device;
    }
    return true;
}

/* Adds those of the file's fields that are `wanted`. False if it cannot be read. */
static bool read_file(struct usage *usage, const struct metrihost_target *target, size_t index,
                      quantity_set wanted)
{
    const struct cgroup_file *file = &files[index];
    const char *folder = target->cgroup_folder(file->controller);
    const char *text =
        folder ? procfile_read(&cgroup.open[index], "%s/%s", folder, file->name) : NULL;
    for (size_t i = 0; text && i < MOST_FIELDS && file->fields[i].key; i++) {
        const struct field *field = &file->fields[i];
        uint64_t value;
        if (wanted & ONLY(field->quantity) && find_field(text, field->key, &value))
            usage_add(usage, field->quantity,
                      field->unit == CLOCK_TICKS ? usage_ticks_to_ns(value) : value * field->unit);
    }
    return text != NULL;
}

static void derive(struct usage *usage)
{
    if (usage->known & ONLY(FOOTPRINT))
        usage_set(usage, RESIDENT, usage->of[FOOTPRINT]);
    if (usage->known & ONLY(FAULTS) && usage->of[FAULTS] >= usage->of[MAJOR_FAULTS])
        usage_set(usage, MINOR_FAULTS, usage->of[FAULTS] - usage->of[MAJOR_FAULTS]);
}

quantity_set cgroup_quantities(const struct metrihost_target *target)
{
    if (cgroup.is_probed)
        return cgroup.known;
    struct usage usage = {0};
    for (size_t i = 0; i < LENGTH(files); i++) {
        quantity_set before = usage.known;
        read_file(&usage, target, i, ~before);
        cgroup.given[i] = usage.known & ~before;
    }
    derive(&usage);
    cgroup.is_probed = true;
    cgroup.known = usage.known | (usage.known & ONLY(FOOTPRINT) ? FOOTPRINT_LEVELS : 0);
    return cgroup.known;
}

struct usage cgroup_read(const struct metrihost_target *target, quantity_set wanted)
{
    if (wanted & MEMORY_LEVELS)
        wanted |= ONLY(FOOTPRINT);
    if (wanted & ONLY(MINOR_FAULTS))
        wanted |= SPAN(FAULTS, MAJOR_FAULTS);
    struct usage now = {0};
    cgroup.is_gone = false;
    for (size_t i = 0; i < LENGTH(files); i++)
        if (cgroup.given[i] & wanted && !read_file(&now, target, i, cgroup.given[i]))
            cgroup.is_gone = true;
    derive(&now);
    return baseline_apply(&cgroup.baseline, &now);
}

bool cgroup_is_gone(void)
{
    return cgroup.is_gone;
}

void cgroup_close(void)
{
    for (size_t i = 0; i < LENGTH(files); i++)
        procfile_close(&cgroup.open[i]);
    cgroup = (struct cgroup_state){0};
}
