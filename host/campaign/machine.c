#include "campaign/machine.h"

#include <fcntl.h>
#include <glob.h>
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

#include "base/checksum.h"
#include "base/files.h"
#include "base/memory.h"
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

static void paths_matching(const char *pattern, struct strings *paths)
{
    CLEANUP(globfree) glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        strings_add(paths, found.gl_pathv[i]);
}

static void add_distinct(json_object *into, const char *key, const struct strings *paths)
{
    CLEANUP(strings_free) struct strings values = {0};
    array_for_each (path, paths) {
        char value[256];
        if (metrihost_read_text(value, sizeof value, "%s", *path) >= 0 &&
            !strings_contain(&values, value))
            strings_add(&values, value);
    }
    AUTO_FREE char *joined = strings_join(&values, ", ");
    if (values.count)
        field_set_text(into, key, joined);
}

/* The file `wanted` of each folder in which a file that matches `pattern` holds `value`. */
static void siblings_where(const char *pattern, const char *value, const char *wanted,
                           struct strings *siblings)
{
    CLEANUP(strings_free) struct strings paths = {0};
    paths_matching(pattern, &paths);
    array_for_each (path, &paths) {
        char text[64];
        if (metrihost_read_text(text, sizeof text, "%s", *path) < 0 || strcmp(text, value) != 0)
            continue;
        AUTO_FREE char *sibling = xasprintf("%s/%s", dirname(*path), wanted);
        strings_add(siblings, sibling);
    }
}

static void add_where(json_object *into, const char *key, const char *pattern, const char *value,
                      const char *wanted)
{
    CLEANUP(strings_free) struct strings paths = {0};
    siblings_where(pattern, value, wanted, &paths);
    add_distinct(into, key, &paths);
}

/* From a file of "label: value" lines. */
static void add_labelled(json_object *into, const char *key, const char *path, const char *label)
{
    char text[4096] = "";
    metrihost_read_text(text, sizeof text, "%s", path);
    AUTO_FREE char *start = xasprintf("\n%s", label);
    char *value = strstr(text, start);
    value = value ? strchr(value, ':') : NULL;
    if (!value)
        return;
    *strchrnul(value, '\n') = '\0';
    field_set_text(into, key, value + strspn(value, ": \t"));
}

static void add_variables(json_object *into, const char *names)
{
    CLEANUP(strings_free) struct strings list = {0};
    strings_split(&list, names, " ");
    array_for_each (name, &list)
        if (getenv(*name))
            field_set_text(into, *name, getenv(*name));
}

/* A script that an interpreter is given need not be executable. */
static int open_program(const char *name)
{
    char found[PATH_MAX];
    const char *path = program_find(name, found) ?: name;
    struct stat status;
    bool regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

void machine_add_programs(json_object *into, const struct strings *programs)
{
    array_for_each (name, programs) {
        CLEANUP(files_close) int fd = open_program(*name);
        if (fd < 0)
            continue;
        char bytes[1 << 15];
        uint64_t sum = CHECKSUM_OF_NOTHING;
        for (ssize_t size; (size = read(fd, bytes, sizeof bytes)) > 0;)
            sum = checksum_add(sum, bytes, (size_t)size);
        AUTO_FREE char *raw_key = xasprintf("program %s", *name), *key = text_as_utf8(raw_key);
        AUTO_FREE char *digest = xasprintf("fnv1a:%016" PRIx64, sum);
        field_set_text(into, key, digest);
    }
}

json_object *machine_settings(const struct strings *programs)
{
    json_object *settings = json_object_new_object();
    struct utsname system = {0};
    uname(&system);
    field_set_text(settings, "hostname", system.nodename);
    field_set_text(settings, "kernel", system.release);
    field_set_text(settings, "architecture", system.machine);
    field_set_text(settings, "metrihost", METRIHOST_VERSION);
    add_labelled(settings, "cpu", "/proc/cpuinfo", "model name");
    add_labelled(settings, "microcode", "/proc/cpuinfo", "microcode");
    add_labelled(settings, "affinity", "/proc/self/status", "Cpus_allowed_list");
    for (size_t i = 0; i < COUNT_OF(kernel_settings); i++) {
        CLEANUP(strings_free) struct strings paths = {0};
        paths_matching(kernel_settings[i].files, &paths);
        add_distinct(settings, kernel_settings[i].key, &paths);
    }
    add_where(settings, "idle_states_off", CPUS "cpu0/cpuidle/state*/disable", "1", "name");
    add_where(settings, "on_mains", "/sys/class/power_supply/*/type", "Mains", "online");
    add_variables(settings, allowed_variables);
    machine_add_programs(settings, programs);
    return settings;
}

void machine_add_conditions(json_object *into)
{
    double load;
    field_set_number(into, "load", getloadavg(&load, 1) == 1 ? load : NAN);
    add_variables(into, "SLURM_JOB_ID SLURM_JOB_NODELIST PBS_JOBID FLUX_JOB_ID LSB_JOBID");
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
