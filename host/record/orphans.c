#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/clock.h"
#include "record/launch.h"

/* Freeing a large process's memory takes a while. */
#define LONGEST_EXIT_NS (100 * NS_PER_MS)
#define LOOK_EVERY_NS (NS_PER_MS / 5)

/* One for the process, as the subreaper flag is. */
static struct {
    pthread_mutex_t lock;
    FILE *children;   /* of the main thread, which the kernel gives the orphans to */
    ARRAY(pid_t) own; /* the command, helpers, and what a shell left us at its exec */
    struct metrihost_reaped reaped;
} orphans = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void list_children_again(void)
{
    fflush(orphans.children); /* or rewind might stay within the old text */
    rewind(orphans.children);
}

static bool next_child(pid_t *pid)
{
    char word[16];
    if (fscanf(orphans.children, "%15s", word) != 1)
        return false;
    *pid = (pid_t)strtol(word, NULL, 10);
    return true;
}

static bool is_own(pid_t pid)
{
    array_for_each (own, &orphans.own)
        if (*own == pid)
            return true;
    return false;
}

/* A worker leads a session, so what its plugin leaves behind can be told from the command's. */
static bool is_of_command(pid_t orphan)
{
    pid_t session = getsid(orphan);
    return session == orphans.own.items[0] || !is_own(session);
}

void orphans_adopt(pid_t command)
{
    orphans.children = fopen("/proc/thread-self/children", "re");
    if (!orphans.children)
        return;
    *array_push(&orphans.own) = command;
    bool lists_command = false;
    for (pid_t child; next_child(&child);) {
        *array_push(&orphans.own) = child;
        lists_command |= child == command;
    }
    /* With the /proc of another PID namespace, we could not find the zombies to reap. */
    if (!lists_command || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0) {
        fclose(orphans.children);
        orphans.children = NULL;
    }
}

static void add_rusage(struct rusage *sum, const struct rusage *part)
{
    timeradd(&sum->ru_utime, &part->ru_utime, &sum->ru_utime);
    timeradd(&sum->ru_stime, &part->ru_stime, &sum->ru_stime);
    sum->ru_maxrss = MAX(sum->ru_maxrss, part->ru_maxrss);
    sum->ru_minflt += part->ru_minflt;
    sum->ru_majflt += part->ru_majflt;
    sum->ru_inblock += part->ru_inblock;
    sum->ru_oublock += part->ru_oublock;
    sum->ru_nvcsw += part->ru_nvcsw;
    sum->ru_nivcsw += part->ru_nivcsw;
}

/* Returns the length of the text, or 0. */
static size_t read_start(const char *path, char *text, size_t size)
{
    CLEANUP(files_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    length = MAX(length, 0);
    text[length] = '\0';
    return (size_t)length;
}

/* The first four lines of /proc/PID/io. */
enum { RCHAR, WCHAR, SYSCR, SYSCW, IO_FIELDS };

/* Returns how many bytes this reading adds to the next one's rchar. */
static size_t read_own_io(uint64_t io[IO_FIELDS])
{
    char text[256];
    size_t length = read_start("/proc/self/io", text, sizeof text);
    char *at = text;
    for (int i = 0; i < IO_FIELDS && (at = strchr(at, ':')); i++)
        io[i] = strtoull(at + 1, &at, 10);
    return length;
}

/* A zombie's /proc/PID/io is closed to its user, but wait4 adds its counts to ours. */
static void reap(pid_t pid)
{
    bool counts = is_of_command(pid);
    uint64_t before[IO_FIELDS] = {0}, after[IO_FIELDS] = {0};
    struct rusage usage;
    size_t own_bytes = read_own_io(before);
    if (wait4(pid, NULL, WNOHANG, &usage) != pid || !counts)
        return;
    struct metrihost_reaped *reaped = &orphans.reaped;
    if (read_own_io(after) && own_bytes) {
        reaped->rchar += after[RCHAR] - before[RCHAR] - own_bytes;
        reaped->wchar += after[WCHAR] - before[WCHAR];
        reaped->syscr += after[SYSCR] - before[SYSCR] - 1;
        reaped->syscw += after[SYSCW] - before[SYSCW];
    }
    add_rusage(&reaped->usage, &usage);
}

static bool is_zombie(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

/* exit(2) gives up the memory, then closes the files, and only then makes a zombie. */
static bool is_exiting(pid_t pid)
{
    char path[32], text[4];
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    return read_start(path, text, sizeof text) && text[0] == '0';
}

/* Returns whether to look again: a reaping shifts the list, and can add the zombie's children. */
static bool reap_zombies(bool *any_exiting)
{
    bool any_reaped = false;
    pthread_mutex_lock(&orphans.lock);
    list_children_again();
    for (pid_t child; next_child(&child);) {
        if (is_own(child))
            continue;
        if (is_zombie(child)) {
            reap(child);
            any_reaped = true;
        } else if (any_exiting && is_exiting(child)) {
            *any_exiting = true;
        }
    }
    pthread_mutex_unlock(&orphans.lock);
    return any_reaped;
}

void orphans_reap(bool command_ended)
{
    if (!orphans.children)
        return;
    uint64_t deadline = clock_now() + LONGEST_EXIT_NS;
    bool again;
    do {
        /* In `(work &) | cat`, the closing of the pipe ends the command before the orphan. */
        bool any_exiting = false;
        again = reap_zombies(command_ended ? &any_exiting : NULL) || any_exiting;
        if (any_exiting)
            nanosleep(&(struct timespec){.tv_nsec = LOOK_EVERY_NS}, NULL);
    } while (again && clock_now() < deadline);
}

void orphans_read(struct metrihost_reaped *reaped, void (*visit)(pid_t pid, void *context),
                  void *context)
{
    pthread_mutex_lock(&orphans.lock);
    *reaped = orphans.reaped;
    reaped->size = sizeof *reaped;
    if (visit && orphans.children) {
        list_children_again();
        for (pid_t child; next_child(&child);)
            if (!is_own(child) && is_of_command(child))
                visit(child, context);
    }
    pthread_mutex_unlock(&orphans.lock);
}
