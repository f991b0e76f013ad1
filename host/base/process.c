#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/clock.h"

enum { STACK_SIZE = 1536 * 1024 };

int thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int code = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return code;
}

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STAT_NAME = 2, STAT_ENV_START = 50 };

/*
 * The loader only removes pointers from `environ`; the strings stay where execve put them. A
 * process with AT_SECURE cannot open its /proc/self/environ. Returns NULL if their address is
 * unknown.
 */
static char **list_strings_of_exec(void)
{
    char text[2048];
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return NULL;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    char *field = strrchr(text, ')');
    for (int i = STAT_NAME; field && i < STAT_ENV_START; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return NULL;
    char *start = (char *)strtoul(field, &field, 10);
    char *end = (char *)strtoul(field, NULL, 10);
    if (!start)
        return NULL;

    ARRAY(char *) strings = {0};
    for (char *string = start; string < end; string += strlen(string) + 1)
        *array_push(&strings) = string;
    *array_push(&strings) = NULL;
    return strings.items;
}

char **environment_given(void)
{
    static char **given;
    if (!given && getauxval(AT_SECURE))
        given = list_strings_of_exec();
    return given ? given : environ;
}

const char *environment_get(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environment_given(); *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

/* The child gets copies from above its numbers, so that one dup2 cannot spoil another. */
static int arrange_fds(const struct spawn *spawn, posix_spawn_file_actions_t *actions, int *copies)
{
    int code = 0;
    for (int fd = 0; fd < spawn->fd_count && !code; fd++) {
        copies[fd] = fcntl(spawn->fds[fd], F_DUPFD_CLOEXEC, spawn->fd_count);
        if (copies[fd] >= 0)
            code = posix_spawn_file_actions_adddup2(actions, copies[fd], fd);
        else if (errno == EBADF)
            code = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
        else
            code = errno;
    }
    return code;
}

pid_t process_spawn(const struct spawn *spawn)
{
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, spawn->has_own_session ? POSIX_SPAWN_SETSID : 0);

    char *alone[] = {(char *)spawn->program, NULL};
    int copies[SPAWN_MOST_FDS] = {[0 ... SPAWN_MOST_FDS - 1] = -1};
    pid_t pid = 0;
    int code = arrange_fds(spawn, &actions, copies);
    if (!code)
        code = posix_spawn(&pid, spawn->program, &actions, &attributes,
                           spawn->words ? spawn->words : alone,
                           spawn->environment ? spawn->environment : environment_given());
    for (int fd = 0; fd < spawn->fd_count; fd++)
        files_close(&copies[fd]);
    errno = code;
    return code ? 0 : pid;
}

int process_reap_killed(pid_t pid, uint64_t *cpu_ns)
{
    int status = SIGKILL;
    struct rusage usage = {0};
    uint64_t deadline = clock_now() + NS_PER_S;
    for (useconds_t pause = 50; wait4(pid, &status, WNOHANG, &usage) == 0 && clock_now() < deadline;
         pause *= 2)
        usleep(pause);
    *cpu_ns += rusage_cpu_ns(&usage);
    return status;
}

uint64_t rusage_cpu_ns(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_S +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_US;
}
