#include "plugin.h"

#include <unistd.h>

void usage_set(struct usage *usage, enum usage_field quantity, uint64_t value)
{
    usage->of[quantity] = value;
    usage->known |= ONLY(quantity);
}

void usage_add(struct usage *usage, enum usage_field quantity, uint64_t value)
{
    usage_set(usage, quantity, usage->of[quantity] + value);
}

void usage_raise(struct usage *usage, enum usage_field quantity, uint64_t value)
{
    usage_set(usage, quantity, value > usage->of[quantity] ? value : usage->of[quantity]);
}

void usage_add_counts(struct usage *sum, const struct usage *part)
{
    for (enum usage_field quantity = 0; quantity < FIRST_LEVEL; quantity++)
        sum->of[quantity] += part->of[quantity];
    sum->known |= part->known & ALL_COUNTS;
}

uint64_t usage_growth(const struct usage *now, const struct usage *first, enum usage_field quantity)
{
    return now->of[quantity] > first->of[quantity] ? now->of[quantity] - first->of[quantity] : 0;
}

struct usage baseline_apply(struct baseline *baseline, const struct usage *now)
{
    struct usage *total = &baseline->total;
    if (!baseline->first.known)
        baseline->first = *now;
    for (enum usage_field quantity = 0; quantity < FIRST_LEVEL; quantity++)
        if (baseline->first.known & ONLY(quantity))
            usage_raise(total, quantity, usage_growth(now, &baseline->first, quantity));
    if (now->known & ONLY(FOOTPRINT))
        usage_raise(total, PEAK_FOOTPRINT, now->of[FOOTPRINT]);

    struct usage result = *total;
    for (enum usage_field quantity = FIRST_LEVEL; quantity < QUANTITY_COUNT; quantity++)
        if (now->known & ONLY(quantity))
            usage_set(&result, quantity, now->of[quantity]);
    return result;
}

void usage_scale_times(struct usage *usage)
{
    uint64_t *of = usage->of, both = of[USER_TIME] + of[SYSTEM_TIME];
    if (of[CPU_TIME] <= both)
        return;
    double system_share = both ? (double)of[SYSTEM_TIME] / (double)both : 0;
    of[SYSTEM_TIME] += (uint64_t)(system_share * (double)(of[CPU_TIME] - both));
    of[USER_TIME] = of[CPU_TIME] - of[SYSTEM_TIME];
}

void usage_add_rusage(struct usage *usage, const struct rusage *rusage)
{
    usage_add(usage, CPU_TIME, timeval_ns(rusage->ru_utime) + timeval_ns(rusage->ru_stime));
    usage_add(usage, USER_TIME, timeval_ns(rusage->ru_utime));
    usage_add(usage, SYSTEM_TIME, timeval_ns(rusage->ru_stime));
    usage_add(usage, FAULTS, rusage->ru_minflt + rusage->ru_majflt);
    usage_add(usage, MINOR_FAULTS, rusage->ru_minflt);
    usage_add(usage, MAJOR_FAULTS, rusage->ru_majflt);
    usage_add(usage, SWITCHES, rusage->ru_nvcsw + rusage->ru_nivcsw);
    usage_add(usage, VOLUNTARY_SWITCHES, rusage->ru_nvcsw);
    usage_add(usage, INVOLUNTARY_SWITCHES, rusage->ru_nivcsw);
    usage_add(usage, DISK_READ, (uint64_t)rusage->ru_inblock * RUSAGE_BLOCK);
    usage_add(usage, DISK_WRITTEN, (uint64_t)rusage->ru_oublock * RUSAGE_BLOCK);
}

static bool parse(struct usage *usage, enum usage_field quantity, const char *text, const char *key,
                  uint64_t unit)
{
    uint64_t value;
    if (!procfile_find(text, key, &value))
        return false;
    usage_set(usage, quantity, value * unit);
    return true;
}

void usage_parse_io(struct usage *usage, const char *io)
{
    parse(usage, BYTES_READ, io, "rchar:", 1);
    parse(usage, BYTES_WRITTEN, io, "wchar:", 1);
    parse(usage, READ_CALLS, io, "syscr:", 1);
    parse(usage, WRITE_CALLS, io, "syscw:", 1);
    parse(usage, DISK_READ, io, "read_bytes:", 1);
    parse(usage, DISK_WRITTEN, io, "write_bytes:", 1);
}

bool usage_parse_memory(struct usage *usage, const char *status)
{
    parse(usage, PEAK_RESIDENT, status, "VmHWM:", KIB);
    return parse(usage, RESIDENT, status, "VmRSS:", KIB);
}

uint64_t usage_ticks_to_ns(uint64_t ticks)
{
    return ticks * (1000000000 / sysconf(_SC_CLK_TCK));
}
