#include "plugin.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* The first line of /proc/stat. */
enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, CPU_FIELDS };

enum { FROM_STAT = SPAN(CPU_TIME, SYSTEM_TIME) | ONLY(SWITCHES) | ONLY(TIME_OF_A_CPU) };

static struct procfile stat_file, vmstat_file;
static struct baseline baseline;

static struct busy_time {
    bool has_first, is_online;
    uint64_t first_ns, busy_ns;
} cpu_times[MAX_CPUS];
static size_t cpu_end;

static uint64_t user_ns(const uint64_t *fields)
{
    return usage_ticks_to_ns(fields[USER] + fields[NICE]);
}

static uint64_t system_ns(const uint64_t *fields)
{
    return usage_ticks_to_ns(fields[SYSTEM] + fields[IRQ] + fields[SOFT_IRQ]);
}

/* An offline CPU has no line. */
static void parse_each_cpu(const char *text)
{
    for (size_t cpu = 0; cpu < cpu_end; cpu++)
        cpu_times[cpu].is_online = false;
    for (const char *line = text; (line = strstr(line + 1, "\ncpu"));) {
        uint64_t numbers[1 + CPU_FIELDS];
        const uint64_t *fields = numbers + 1;
        if (procfile_numbers(line + 4, numbers, LENGTH(numbers)) < (int)LENGTH(numbers) ||
            numbers[0] >= MAX_CPUS)
            continue;
        struct busy_time *time = &cpu_times[numbers[0]];
        cpu_end = MAX(cpu_end, numbers[0] + 1);
        time->is_online = true;
        time->busy_ns = MAX(time->busy_ns, user_ns(fields) + system_ns(fields));
        if (!baseline.first.known) {
            time->has_first = true;
            time->first_ns = time->busy_ns;
        }
    }
}

static void parse_stat(struct usage *usage, const char *text)
{
    uint64_t cpu[CPU_FIELDS], switches;
    if (!strncmp(text, "cpu ", 4) && procfile_numbers(text + 4, cpu, CPU_FIELDS) == CPU_FIELDS) {
        usage_set(usage, USER_TIME, user_ns(cpu));
        usage_set(usage, SYSTEM_TIME, system_ns(cpu));
        usage_set(usage, CPU_TIME, usage->of[USER_TIME] + usage->of[SYSTEM_TIME]);
        parse_each_cpu(text);
    }
    if (procfile_find(text, "ctxt ", &switches))
        usage_set(usage, SWITCHES, switches);
}

static void parse_vmstat(struct usage *usage, const char *text)
{
    uint64_t all, major, kib, anonymous, mapped;
    if (procfile_find(text, "pgfault ", &all) && procfile_find(text, "pgmajfault ", &major)) {
        usage_set(usage, FAULTS, all);
        usage_set(usage, MINOR_FAULTS, all - major);
        usage_set(usage, MAJOR_FAULTS, major);
    }
    if (procfile_find(text, "pgpgin ", &kib))
        usage_set(usage, DISK_READ, kib * KIB);
    if (procfile_find(text, "pgpgout ", &kib))
        usage_set(usage, DISK_WRITTEN, kib * KIB);
    if (procfile_find(text, "nr_anon_pages ", &anonymous) &&
        procfile_find(text, "nr_mapped ", &mapped)) {
        usage_set(usage, RESIDENT, (anonymous + mapped) * sysconf(_SC_PAGESIZE));
        usage_set(usage, FOOTPRINT, usage->of[RESIDENT]);
    }
}

static struct usage read_since_boot(quantity_set wanted)
{
    struct usage usage = {0};
    const char *text = wanted & FROM_STAT ? procfile_read(&stat_file, "/proc/stat") : NULL;
    if (text)
        parse_stat(&usage, text);
    text = wanted & ~FROM_STAT ? procfile_read(&vmstat_file, "/proc/vmstat") : NULL;
    if (text)
        parse_vmstat(&usage, text);
    return usage;
}

struct usage machine_read(quantity_set wanted)
{
    struct usage now = read_since_boot(wanted);
    return baseline_apply(&baseline, &now);
}

bool machine_time_of_cpu(int cpu, uint64_t *busy_ns)
{
    const struct busy_time *time = &cpu_times[cpu];
    *busy_ns = time->busy_ns - time->first_ns;
    return time->has_first && time->is_online;
}

void machine_close(void)
{
    baseline = (struct baseline){0};
    memset(cpu_times, 0, cpu_end * sizeof *cpu_times);
    cpu_end = 0;
    procfile_close(&stat_file);
    procfile_close(&vmstat_file);
}
