#include "record/stacks/symbols_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/process.h"
#include "common/clock.h"

enum { LOOK_EVERY_MS = 100, PATIENCE_MS = 5000 };

static void start(struct symbols_process *process)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    AUTO_FREE char *program = files_module(SYMBOLS_PROGRAM);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    /* A session of its own, so that the terminal's signals pass it by. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    char *words[] = {program, NULL};
    process->socket = ends[0];
    if (posix_spawn(&process->pid, program, &actions, &attributes, words, environment_given())) {
        process->pid = 0;
        close(ends[0]);
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
}

void symbols_dismiss(struct symbols_process *process)
{
    if (!process->pid)
        return;
    kill(process->pid, SIGKILL);
    close(process->socket);
    /* One that waits for a file system may never die. It is left behind. */
    struct rusage usage = {0};
    uint64_t deadline = clock_now() + NS_PER_S;
    for (useconds_t pause = 50;
         wait4(process->pid, NULL, WNOHANG, &usage) == 0 && clock_now() < deadline; pause *= 2)
        usleep(pause);
    process->cpu_ns += (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
                       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
    process->pid = 0;
}

/* Counts its own waits, and not the clock, since the whole job may be suspended meanwhile. */
static int receive(struct symbols_process *process, struct symbols_answer *answer)
{
    struct pollfd ready = {.fd = process->socket, .events = POLLIN};
    for (int waited = 0; waited < PATIENCE_MS && !process->is_given_up; waited += LOOK_EVERY_MS)
        if (poll(&ready, 1, LOOK_EVERY_MS) > 0)
            return recv(process->socket, answer, sizeof *answer, 0) == sizeof *answer ? 0 : -EPIPE;
    return -ETIMEDOUT;
}

int symbols_ask(struct symbols_process *process, const struct symbols_question *question,
                struct symbols_answer *answer)
{
    if (!process->pid && !process->is_given_up)
        start(process);
    if (!process->pid || process->is_given_up)
        return -ECANCELED;
    size_t size = offsetof(struct symbols_question, path) + strlen(question->path) + 1;
    int error =
        send(process->socket, question, size, MSG_NOSIGNAL) < 0 ? -EPIPE : receive(process, answer);
    if (!error && answer->rule.step_count > RULE_MOST_STEPS)
        error = -EPIPE;
    if (error)
        symbols_dismiss(process);
    answer->name[sizeof answer->name - 1] = answer->symbol[sizeof answer->symbol - 1] = '\0';
    answer->file[PATH_MAX - 1] = answer->function_file[PATH_MAX - 1] = '\0';
    return error;
}
