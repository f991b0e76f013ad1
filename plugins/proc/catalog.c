#include "plugin.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

const struct entry catalog[] = {
    {"cpu-time", CPU_TIME},
    {"task-clock", CPU_TIME},
    {"user-time", USER_TIME},
    {"system-time", SYSTEM_TIME},
    {"queue-time", QUEUE_TIME},
    {"page-faults", FAULTS},
    {"minor-faults", MINOR_FAULTS},
    {"major-faults", MAJOR_FAULTS},
    {"context-switches", SWITCHES},
    {"voluntary-switches", VOLUNTARY_SWITCHES},
    {"involuntary-switches", INVOLUNTARY_SWITCHES},
    {"rss", RESIDENT},
    {"peak-rss", PEAK_RESIDENT},
    {"pss", FOOTPRINT},
    {"peak-pss", PEAK_FOOTPRINT},
    {"io-read", BYTES_READ},
    {"io-write", BYTES_WRITTEN},
    {"read-calls", READ_CALLS},
    {"write-calls", WRITE_CALLS},
    {"disk-read", DISK_READ},
    {"disk-write", DISK_WRITTEN},
    {"threads", THREADS},
    {"processes", PROCESSES},
    {"net-receive", NET_RECEIVED},
    {"net-send", NET_SENT},
    {"each-cpu", TIME_OF_A_CPU, ENTRY_EACH_CPU},
    {"throttled-time", THROTTLED_TIME},
    {"charged-memory", CHARGED},
    {"faults", FAULTS, ENTRY_ALIAS},
    {"cs", SWITCHES, ENTRY_ALIAS},
    {"ru_utime", USER_TIME, ENTRY_RUSAGE},
    {"ru_stime", SYSTEM_TIME, ENTRY_RUSAGE},
    {"ru_maxrss", PEAK_RESIDENT, ENTRY_RUSAGE},
    {"ru_minflt", MINOR_FAULTS, ENTRY_RUSAGE},
    {"ru_majflt", MAJOR_FAULTS, ENTRY_RUSAGE},
    {"ru_inblock", DISK_READ, ENTRY_RUSAGE, RUSAGE_BLOCK},
    {"ru_oublock", DISK_WRITTEN, ENTRY_RUSAGE, RUSAGE_BLOCK},
    {"ru_nvcsw", VOLUNTARY_SWITCHES, ENTRY_RUSAGE},
    {"ru_nivcsw", INVOLUNTARY_SWITCHES, ENTRY_RUSAGE},
    {0},
};

static const struct {
    const char *unit, *description;
} meanings[QUANTITY_COUNT] = {
    [CPU_TIME] = {"s", "CPU time, user and system"},
    [USER_TIME] = {"s", "CPU time in user mode"},
    [SYSTEM_TIME] = {"s", "CPU time in the kernel"},
    [FAULTS] = {"#", "Page faults, those in system calls included"},
    [MINOR_FAULTS] = {"#", "Page faults served from memory"},
    [MAJOR_FAULTS] = {"#", "Page faults that waited for storage"},
    [SWITCHES] = {"#", "Context switches"},
    [VOLUNTARY_SWITCHES] = {"#", "Context switches to wait for something"},
    [INVOLUNTARY_SWITCHES] = {"#", "Context switches by preemption"},
    [DISK_READ] = {"B", "Data fetched from storage"},
    [DISK_WRITTEN] = {"B", "Data sent to storage, or left dirty for it"},
    [BYTES_READ] = {"B", "Data passed by read and its kin, cached or not"},
    [BYTES_WRITTEN] = {"B", "Data passed by write and its kin, cached or not"},
    [READ_CALLS] = {"#", "Calls of read and its kin"},
    [WRITE_CALLS] = {"#", "Calls of write and its kin"},
    [QUEUE_TIME] = {"s", "Time that runnable threads waited for a CPU"},
    [THROTTLED_TIME] = {"s", "Time held back by a cgroup's CPU quota"},
    [NET_RECEIVED] = {"B", "Data that the machine's network devices received"},
    [NET_SENT] = {"B", "Data that the machine's network devices sent"},
    [TIME_OF_A_CPU] = {"s", "Time in which a CPU was busy"},
    [FOOTPRINT] = {"B", "Resident memory, with shared pages counted once"},
    [PEAK_FOOTPRINT] = {"B", "Most resident memory at any time, with shared pages counted once"},
    [CHARGED] = {"B", "Memory and file cache that count towards a cgroup's limit"},
    [RESIDENT] = {"B", "Resident memory, summed over processes"},
    [PEAK_RESIDENT] = {"B", "Most resident memory that any one process has had"},
    [THREADS] = {"#", "Live threads"},
    [PROCESSES] = {"#", "Live processes"},
};

int catalog_cpu_of(const char *name)
{
    uint64_t cpu;
    if (strncmp(name, "cpu", 3) != 0 || !procfile_numbers(name + 3, &cpu, 1) || cpu >= MAX_CPUS)
        return -1;
    char proper[32];
    snprintf(proper, sizeof proper, CPU_NAME_FORMAT, (int)cpu);
    return strcmp(name, proper) == 0 ? (int)cpu : -1;
}

const struct entry *catalog_find(const char *name)
{
    if (catalog_cpu_of(name) >= 0)
        name = "each-cpu";
    for (const struct entry *entry = catalog; entry->name; entry++)
        if (!(entry->kind == ENTRY_RUSAGE ? strcasecmp : strcmp)(entry->name, name))
            return entry;
    return NULL;
}

bool catalog_is_unkept(const char *name)
{
    static const char *const unkept[] = {"ru_ixrss",  "ru_idrss",  "ru_isrss",   "ru_nswap",
                                         "ru_msgsnd", "ru_msgrcv", "ru_nsignals"};
    for (size_t i = 0; i < LENGTH(unkept); i++)
        if (!strcasecmp(unkept[i], name))
            return true;
    return false;
}

struct metrihost_metric catalog_describe(const struct entry *entry)
{
    const char *unit = meanings[entry->quantity].unit;
    return (struct metrihost_metric){
        .name = entry->name,
        .description = meanings[entry->quantity].description,
        .unit = entry->divisor ? "#" : unit,
        .mode = entry->quantity < FIRST_LEVEL ? SCOREP_METRIC_MODE_ACCUMULATED_START
                                              : SCOREP_METRIC_MODE_ABSOLUTE_POINT,
        .value_type = SCOREP_METRIC_VALUE_UINT64,
        .exponent = strcmp(unit, "s") ? 0 : -9,
    };
}
