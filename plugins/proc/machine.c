#include "plugin.h"

#include <string.h>
#include <unistd.h>

/* The first line of /proc/stat. */
enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, CPU_FIELDS };

enum { FROM_STAT = SPAN(CPU_TIME, SYSTEM_TIME) | ONLY(SWITCHES) };

static struct procfile stat_file, vmstat_file;
static struct usage first, total;

static void parse_stat(struct usage *usage, const char *text)
{
    uint64_t cpu[CPU_FIELDS], switches;
    if (!strncmp(text, "cpu ", 4) && procfile_numbers(text + 4, cpu, CPU_FIELDS) == CPU_FIELDS) {
        usage_set(usage, USER_TIME, usage_ticks_to_ns(cpu[USER] + cpu[NICE]));
        usage_set(usage, SYSTEM_TIME, usage_ticks_to_ns(cpu[SYSTEM] + cpu[IRQ] + cpu[SOFT_IRQ]));
        usage_set(usage, CPU_TIME, usage->of[USER_TIME] + usage->of[SYSTEM_TIME]);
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
        procfile_find(text, "nr_mapped ", &mapped))
        usage_set(usage, RESIDENT, (anonymous + mapped) * sysconf(_SC_PAGESIZE));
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
    if (!first.known)
        first = now;
    for (enum usage_field quantity = 0; quantity < FIRST_LEVEL; quantity++)
        usage_raise(&total, quantity, usage_growth(&now, &first, quantity));
    total.of[RESIDENT] = now.of[RESIDENT];
    total.known = now.known & first.known;
    return total;
}

void machine_close(void)
{
    first = total = (struct usage){0};
    procfile_close(&stat_file);
    procfile_close(&vmstat_file);
}
