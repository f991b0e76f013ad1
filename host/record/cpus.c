#include "record/cpus.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "common/clock.h"
#include "record/kernel_file.h"

/* A line of /proc/stat. */
enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, STEAL, CPU_FIELDS };

bool cpu_mask_of(pid_t tid, struct cpu_mask *mask)
{
    return sched_getaffinity(tid, sizeof mask->bits, mask->bits) == 0;
}

bool cpu_mask_has(const struct cpu_mask *mask, int cpu)
{
    return CPU_ISSET_S((size_t)cpu, sizeof mask->bits, mask->bits);
}

int cpu_mask_count(const struct cpu_mask *mask)
{
    return CPU_COUNT_S(sizeof mask->bits, mask->bits);
}

char *cpu_list_text(const cpu_set_t *cpus, size_t size)
{
    CLEANUP(strings_free) struct strings ranges = {0};
    for (int cpu = 0, left = CPU_COUNT_S(size, cpus); left > 0; cpu++) {
        if (!CPU_ISSET_S(cpu, size, cpus))
            continue;
        int first = cpu;
        while (CPU_ISSET_S(cpu + 1, size, cpus))
            cpu++;
        left -= cpu + 1 - first;
        strings_format(&ranges, cpu > first ? "%d-%d" : "%d", first, cpu);
    }
    return strings_join(&ranges, ",");
}

struct cpu_times cpu_times_read(void)
{
    const uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    struct cpu_times times = {0};
    AUTO_FREE char *text = kernel_file_read("/proc/stat");
    for (char *at = text; (at = strstr(at, "\ncpu"));) {
        int cpu = (int)strtol(at + strlen("\ncpu"), &at, 10);
        uint64_t ns[CPU_FIELDS];
        for (int i = 0; i < CPU_FIELDS; i++)
            ns[i] = strtoull(at, &at, 10) * tick_ns;
        *array_push(&times) = (struct cpu_time){
            .cpu = cpu,
            .busy_ns = ns[USER] + ns[NICE] + ns[SYSTEM] + ns[IRQ] + ns[SOFT_IRQ],
            .idle_ns = ns[IDLE],
            .io_wait_ns = ns[IO_WAIT],
            .steal_ns = ns[STEAL],
        };
    }
    return times;
}

uint64_t count_growth(uint64_t first, uint64_t last)
{
    return last > first ? last - first : 0;
}

struct cpu_times cpu_times_between(const struct cpu_times *first, const struct cpu_times *last)
{
    struct cpu_times spent = {0};
    size_t at = 0;
    array_for_each (now, last) {
        while (at < first->count && first->items[at].cpu < now->cpu)
            at++;
        if (at == first->count || first->items[at].cpu != now->cpu)
            continue;
        const struct cpu_time *then = &first->items[at];
        *array_push(&spent) = (struct cpu_time){
            .cpu = now->cpu,
            .busy_ns = count_growth(then->busy_ns, now->busy_ns),
            .idle_ns = count_growth(then->idle_ns, now->idle_ns),
            .io_wait_ns = count_growth(then->io_wait_ns, now->io_wait_ns),
            .steal_ns = count_growth(then->steal_ns, now->steal_ns),
        };
    }
    return spent;
}

void cpu_times_free(struct cpu_times *times)
{
    free(times->items);
}
