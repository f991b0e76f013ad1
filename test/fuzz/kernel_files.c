/* The input is the text of each file in /proc that the recorder reads. */
#include <string.h>

#include "input_as_files.h"
#include "record/conditions.h"
#include "record/cpuinfo.h"
#include "record/cpus.h"
#include "record/processes/task_files.h"
#include "record/stacks/proc_maps.h"

static void read_machine(void)
{
    free(cpuinfo_name());
    cpuinfo_family();
    CLEANUP(cpu_times_free) struct cpu_times times = cpu_times_read();
    CLEANUP(cpu_times_free) struct cpu_times spent = cpu_times_between(&times, &times);
    if (spent.count > times.count)
        abort();
}

static void read_task(pid_t pid)
{
    struct task_stat stat;
    if (task_files_stat(pid, pid, &stat) && !memchr(stat.name, '\0', sizeof stat.name))
        abort();
    task_files_schedstat(pid, pid, &(struct task_counts){0});
    task_files_io(pid, pid, &(struct task_counts){0});
    task_files_awaits_vfork(pid, pid);
    task_files_peak(pid, pid);
    task_files_children(pid, pid, ignore_task, NULL);
    task_files_clock_offset();
    free(task_arguments(pid, true));
    free(task_arguments(pid, false));
    struct mapped_codes codes = proc_maps_read(pid);
    array_for_each (code, &codes)
        free(code->path);
    free(codes.items);
}

static void read_environment(pid_t pid)
{
    static void *memory;
    if (!memory)
        memory = xcalloc(ring_memory_size(CHANNEL_MIN_CAPACITY), 1);
    memset(memory, 0, ring_memory_size(CHANNEL_MIN_CAPACITY));
    struct channel channel = {.ring = ring_over(memory, CHANNEL_MIN_CAPACITY)};
    conditions_record_environment(&channel, pid);
}

static void read_files(pid_t pid)
{
    read_machine();
    read_task(pid);
    read_environment(pid);
}
