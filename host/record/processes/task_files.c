#include "record/processes/task_files.h"

#include <dirent.h>
#include <metrihost/helpers.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "common/clock.h"

enum { PATH_SIZE = 64, PF_EXITING = 4, CLONE3 = 435 /* SYS_clone3, which old headers lack */ };

/* The fields of `stat`, numbered as in proc(5). */
enum {
    STAT_PPID = 4,
    STAT_FLAGS = 9,
    STAT_UTIME = 14,
    STAT_STIME,
    STAT_CUTIME,
    STAT_CSTIME,
    STAT_NUM_THREADS = 20,
    STAT_STARTTIME = 22,
    STAT_PROCESSOR = 39,
};

static bool read_of_task(pid_t pid, pid_t tid, const char *file, char *text, size_t size)
{
    *text = '\0';
    metrihost_read_text(text, size, "/proc/%d/task/%d/%s", pid, tid, file);
    return *text;
}

static int64_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? strtoll(found + strlen(key), NULL, 10) : -1;
}

bool task_files_are_ours(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

int64_t task_files_clock_offset(void)
{
    char text[128], *end;
    if (metrihost_read_text(text, sizeof text, "/proc/self/timens_offsets") < 0)
        return 0;
    int64_t seconds = strtoll(text + strcspn(text, " "), &end, 10);
    return seconds * (int64_t)NS_PER_S + strtoll(end, NULL, 10);
}

bool task_files_stat(pid_t pid, pid_t tid, struct task_stat *stat)
{
    char text[1024];
    read_of_task(pid, tid, "stat", text, sizeof text);
    char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || strlen(at) < sizeof ") R")
        return false;
    *at = '\0';
    *stat = (struct task_stat){.state = at[2]};
    memcpy(stat->name, name + 1, strnlen(name + 1, sizeof stat->name - 1));
    at += strlen(") R");
    int64_t fields[STAT_PROCESSOR + 1];
    for (int i = STAT_PPID; i <= STAT_PROCESSOR; i++)
        fields[i] = strtoll(at, &at, 10);

    int64_t tick_ns = (int64_t)NS_PER_S / sysconf(_SC_CLK_TCK);
    int64_t age = (int64_t)clock_read(CLOCK_BOOTTIME) - fields[STAT_STARTTIME] * tick_ns;
    stat->start = (uint64_t)MAX((int64_t)clock_now() - age, 0);
    stat->is_exiting = fields[STAT_FLAGS] & PF_EXITING;
    stat->parent = (pid_t)fields[STAT_PPID];
    stat->cpu = (int)fields[STAT_PROCESSOR];
    stat->threads = fields[STAT_NUM_THREADS];
    stat->user_ns = fields[STAT_UTIME] * tick_ns;
    stat->system_ns = fields[STAT_STIME] * tick_ns;
    stat->children_ns = (fields[STAT_CUTIME] + fields[STAT_CSTIME]) * tick_ns;
    return true;
}

bool task_files_schedstat(pid_t pid, pid_t tid, struct task_counts *counts)
{
    char text[96], *at;
    /* Zeros are what a kernel gives that keeps no sched_info. */
    if (!read_of_task(pid, tid, "schedstat", text, sizeof text) || text_starts_with(text, "0 0 0"))
        return false;
    counts->cpu_ns = strtoll(text, &at, 10);
    counts->queue_ns = strtoll(at, NULL, 10);
    return true;
}

/* A thread's own file, since that of a process includes the children that it has waited for. */
bool task_files_io(pid_t pid, pid_t tid, struct task_counts *counts)
{
    char text[320];
    if (!read_of_task(pid, tid, "io", text, sizeof text))
        return false;
    counts->read_bytes = number_after(text, "\nread_bytes:");
    counts->written_bytes = number_after(text, "\nwrite_bytes:");
    return true;
}

static bool is_creating_a_task(pid_t pid, pid_t tid)
{
    char text[16];
    read_of_task(pid, tid, "syscall", text, sizeof text);
    long number = strtol(text, NULL, 10);
#ifdef SYS_vfork
    if (number == SYS_vfork)
        return true;
#endif
    return number == SYS_clone || number == CLONE3;
}

/* It waits in wait_for_vfork_done, or inlined in kernel_clone, which was _do_fork before 5.10. */
bool task_files_awaits_vfork(pid_t pid, pid_t tid)
{
    char function[64];
    read_of_task(pid, tid, "wchan", function, sizeof function);
    /* Before 5.16, x86 kernels without frame pointers name no function. */
    if (strcmp(function, "0") == 0)
        return is_creating_a_task(pid, tid);
    return strstr(function, "vfork") || strstr(function, "kernel_clone") ||
           strstr(function, "do_fork");
}

int64_t task_files_peak(pid_t pid, pid_t tid)
{
    char text[4096];
    read_of_task(pid, tid, "status", text, sizeof text);
    int64_t kib = number_after(text, "\nVmHWM:");
    return kib < 0 ? -1 : kib * 1024;
}

void task_files_threads(pid_t pid, task_visitor *visit, void *context)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            visit((pid_t)strtol(entry->d_name, NULL, 10), context);
    closedir(folder);
}

void task_files_children(pid_t pid, pid_t tid, task_visitor *visit, void *context)
{
    char path[PATH_SIZE], word[16];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, tid);
    FILE *list = fopen(path, "re");
    if (!list)
        return;
    while (fscanf(list, "%15s", word) == 1)
        visit((pid_t)strtol(word, NULL, 10), context);
    fclose(list);
}

int task_files_node_of(int cpu)
{
    AUTO_FREE char *pattern = xasprintf("/sys/devices/system/cpu/cpu%d/node*", cpu);
    CLEANUP(strings_free) struct strings links = {0};
    files_matching(pattern, &links);
    return links.count ? (int)strtol(basename(links.items[0]) + strlen("node"), NULL, 10) : -1;
}
