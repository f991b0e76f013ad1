#include "counting.h"

#include <dirent.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATH_SIZE = 64, WAITS = 25, WAIT_NS = 2000000 };

static int add_threads(struct tasks *tasks, pid_t pid)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return 0; /* it has just ended */
    int error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        struct target_task *task = APPEND(tasks->items, tasks->count);
        if (task)
            *task = (struct target_task){.pid = pid, .tid = (pid_t)strtol(entry->d_name, NULL, 10)};
        else
            error = -1;
    }
    closedir(folder);
    return error;
}

static int add_children(struct tasks *tasks, struct target_task parent)
{
    char path[PATH_SIZE], word[16];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent.pid, parent.tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    int error = 0;
    while (!error && fscanf(file, "%15s", word) == 1) {
        pid_t child = (pid_t)strtol(word, NULL, 10);
        if (child != getpid())
            error = add_threads(tasks, child);
    }
    fclose(file);
    return error;
}

pid_t tasks_parent_of(pid_t pid)
{
    char text[128];
    if (metrihost_read_text(text, sizeof text, "/proc/%d/stat", pid))
        return 0;
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

bool tasks_is_named_by(pid_t pid, const struct metrihost_target *target)
{
    for (uint32_t i = 0; i < target->pid_count; i++)
        if (target->pids[i] == pid)
            return true;
    return false;
}

bool tasks_is_below_target(pid_t pid, const struct metrihost_target *target)
{
    while (target->pid_count > 1 && (pid = tasks_parent_of(pid)) > 0)
        if (tasks_is_named_by(pid, target))
            return true;
    return false;
}

int tasks_of_target(struct tasks *tasks, const struct metrihost_target *target)
{
    *tasks = (struct tasks){0};
    int error = 0;
    for (uint32_t i = 0; !error && i < target->pid_count; i++)
        if (!tasks_is_below_target(target->pids[i], target))
            error = add_threads(tasks, target->pids[i]);
    for (size_t i = 0; !error && i < tasks->count; i++)
        error = add_children(tasks, tasks->items[i]);
    if (tasks->count > 0)
        return error;
    metrihost_fail("process %d has ended", target->pid);
    return -1;
}

int tasks_pin_counters(pid_t tid)
{
    struct perf_event_attr nothing = {.size = sizeof nothing,
                                      .type = PERF_TYPE_SOFTWARE,
                                      .config = PERF_COUNT_SW_DUMMY,
                                      .exclude_kernel = 1};
    return (int)syscall(SYS_perf_event_open, &nothing, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

void tasks_release_pin(int pin)
{
    if (pin >= 0)
        close(pin);
}

const char *tasks_why_incomplete(void)
{
    return access("/proc/thread-self/children", F_OK) == 0
               ? NULL
               : "this kernel does not list the children that the process already had";
}

static int compare_tids(const void *a, const void *b)
{
    return ((const struct target_task *)a)->tid - ((const struct target_task *)b)->tid;
}

static bool is_alive(struct target_task task)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task/%d", task.pid, task.tid);
    return task.pid && access(path, F_OK) == 0;
}

bool tasks_have_grown(const struct tasks *before, const struct metrihost_target *target)
{
    struct tasks now;
    bool grew = false;
    if (tasks_of_target(&now, target) == 0) {
        qsort(now.items, now.count, sizeof *now.items, compare_tids);
        for (size_t i = 0; i < before->count; i++) {
            struct target_task *old =
                bsearch(&before->items[i], now.items, now.count, sizeof *old, compare_tids);
            if (old)
                old->pid = 0;
        }
        int waits = 0;
        for (size_t i = 0; !grew && i < now.count; i++)
            while ((grew = is_alive(now.items[i])) && waits++ < WAITS)
                nanosleep(&(struct timespec){.tv_nsec = WAIT_NS}, NULL);
    }
    free(now.items);
    return grew;
}

const char *target_cgroup_folder(const struct metrihost_target *target)
{
    const char *v1 = target->cgroup_folder("perf_event");
    return v1 ? v1 : target->cgroup_folder("");
}

int exec_clock_open(pid_t pid, int cpu)
{
    /* Left out for the sake of permission, the kernel's time is counted all the same. */
    struct perf_event_attr clock = {
        .size = sizeof clock,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .inherit = pid >= 0,
        .disabled = 1,
        .enable_on_exec = 1,
    };
    return (int)syscall(SYS_perf_event_open, &clock, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}
