#include "campaign/entry.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "common/program.h"

#define CPUS "/sys/devices/system/cpu/"

/* Where several files match, the setting is their distinct values. */
static const struct {
    const char *key, *files;
} kernel_settings[] = {
    {"cpus_online", CPUS "online"},
    {"smt", CPUS "smt/control"},
    {"frequency_driver", CPUS "cpufreq/policy*/scaling_driver"},
    {"governor", CPUS "cpufreq/policy*/scaling_governor"},
    {"energy_preference", CPUS "cpufreq/policy*/energy_performance_preference"},
    {"min_khz", CPUS "cpufreq/policy*/scaling_min_freq"},
    {"max_khz", CPUS "cpufreq/policy*/scaling_max_freq"},
    {"no_turbo", CPUS "intel_pstate/no_turbo"},
    {"boost", CPUS "cpufreq/boost"},
    {"idle_driver", CPUS "cpuidle/current_driver"},
    {"idle_states", CPUS "cpu0/cpuidle/state*/name"},
    {"power_limits_uw", "/sys/class/powercap/*/constraint_*_power_limit_uw"},
    {"platform_profile", "/sys/firmware/acpi/platform_profile"},
    {"huge_pages", "/sys/kernel/mm/transparent_hugepage/enabled"},
    {"numa_balancing", "/proc/sys/kernel/numa_balancing"},
};

/* Exact names only: any other variable may hold a secret. */
static const char allowed_variables[] =
    "OMP_NUM_THREADS OMP_PLACES OMP_PROC_BIND OMP_SCHEDULE OMP_DYNAMIC OMP_WAIT_POLICY "
    "GOMP_CPU_AFFINITY KMP_AFFINITY MKL_NUM_THREADS OPENBLAS_NUM_THREADS CUDA_VISIBLE_DEVICES "
    "LD_PRELOAD LD_LIBRARY_PATH GLIBC_TUNABLES MALLOC_ARENA_MAX LANG LC_ALL SCOREP_METRIC_PLUGINS";

static void add_distinct(struct log_entry *entry, const char *key, const struct strings *paths)
{
    CLEANUP(strings_free) struct strings values = {0};
    array_for_each (path, paths) {
        char value[256];
        if (metrihost_read_text(value, sizeof value, "%s", *path) >= 0)
            strings_add_once(&values, value);
    }
    AUTO_FREE char *joined = strings_join(&values, ", ");
    if (values.count)
        facts_add(&entry->machine, &entry->texts, key, joined);
}

/* The file `wanted` of each folder in which a file that matches `pattern` holds `value`. */
static void siblings_where(const char *pattern, const char *value, const char *wanted,
                           struct strings *siblings)
{
    CLEANUP(strings_free) struct strings paths = {0};
    files_matching(pattern, &paths);
    array_for_each (path, &paths) {
        char text[64];
        if (metrihost_read_text(text, sizeof text, "%s", *path) >= 0 && strcmp(text, value) == 0)
            strings_format(siblings, "%s/%s", dirname(*path), wanted);
    }
}

static void add_where(struct log_entry *entry, const char *key, const char *pattern,
                      const char *value, const char *wanted)
{
    CLEANUP(strings_free) struct strings paths = {0};
    siblings_where(pattern, value, wanted, &paths);
    add_distinct(entry, key, &paths);
}

static void add_variables(struct log_entry *entry, struct facts *facts, const char *names)
{
    CLEANUP(strings_free) struct strings list = {0};
    strings_split(&list, names, " ");
    array_for_each (name, &list)
        facts_add(facts, &entry->texts, *name, getenv(*name));
}

/* From a file of "label: value" lines. */
static void add_labelled(struct log_entry *entry, const char *key, const char *path,
                         const char *label)
{
    char text[4096] = "";
    metrihost_read_text(text, sizeof text, "%s", path);
    AUTO_FREE char *start = xasprintf("\n%s", label);
    char *value = strstr(text, start);
    value = value ? strchr(value, ':') : NULL;
    if (!value)
        return;
    *strchrnul(value, '\n') = '\0';
    facts_add(&entry->machine, &entry->texts, key, value + strspn(value, ": \t"));
}

/* A script that an interpreter is given need not be executable. */
static int open_program(const char *name)
{
    char found[PATH_MAX];
    const char *path = program_find(name, found);
    if (!path)
        path = name;
    struct stat status;
    bool regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

void machine_add_programs(struct log_entry *entry, const struct strings *programs)
{
    array_for_each (name, programs) {
        CLEANUP(files_close) int fd = open_program(*name);
        if (fd < 0)
            continue;
        char bytes[1 << 15];
        uint64_t sum = CHECKSUM_OF_NOTHING;
        for (ssize_t size; (size = read(fd, bytes, sizeof bytes)) > 0;)
            sum = checksum_add(sum, bytes, (size_t)size);
        AUTO_FREE char *key = xasprintf("program %s", *name);
        AUTO_FREE char *digest = xasprintf("fnv1a:%016" PRIx64, sum);
        facts_add(&entry->machine, &entry->texts, key, digest);
    }
}

void machine_describe(struct log_entry *entry, const struct strings *programs)
{
    struct utsname system = {0};
    uname(&system);
    facts_add(&entry->machine, &entry->texts, "hostname", system.nodename);
    facts_add(&entry->machine, &entry->texts, "kernel", system.release);
    facts_add(&entry->machine, &entry->texts, "architecture", system.machine);
    facts_add(&entry->machine, &entry->texts, "metrihost", METRIHOST_VERSION);
    add_labelled(entry, "cpu", "/proc/cpuinfo", "model name");
    add_labelled(entry, "microcode", "/proc/cpuinfo", "microcode");
    add_labelled(entry, "affinity", "/proc/self/status", "Cpus_allowed_list");
    for (size_t i = 0; i < COUNT_OF(kernel_settings); i++) {
        CLEANUP(strings_free) struct strings paths = {0};
        files_matching(kernel_settings[i].files, &paths);
        add_distinct(entry, kernel_settings[i].key, &paths);
    }
    add_where(entry, "idle_states_off", CPUS "cpu0/cpuidle/state*/disable", "1", "name");
    add_where(entry, "on_mains", "/sys/class/power_supply/*/type", "Mains", "online");
    add_variables(entry, &entry->machine, allowed_variables);
    machine_add_programs(entry, programs);
    add_variables(entry, &entry->batch_job,
                  "SLURM_JOB_ID SLURM_JOB_NODELIST PBS_JOBID FLUX_JOB_ID LSB_JOBID");
    getloadavg(&entry->load, 1);
}

int machine_open_thermometer(void)
{
    CLEANUP(strings_free) struct strings paths = {0};
    siblings_where("/sys/class/hwmon/*/name", "coretemp", "temp1_input", &paths);
    siblings_where("/sys/class/hwmon/*/name", "k10temp", "temp1_input", &paths);
    siblings_where("/sys/class/thermal/*/type", "x86_pkg_temp", "temp", &paths);
    siblings_where("/sys/class/thermal/*/type", "cpu-thermal", "temp", &paths);
    return paths.count ? open(paths.items[0], O_RDONLY | O_CLOEXEC) : -1;
}

double machine_celsius(int thermometer)
{
    uint64_t millidegrees;
    if (thermometer < 0 || metrihost_pread_u64(thermometer, &millidegrees) < 0)
        return NAN;
    return (double)millidegrees / 1000;
}
