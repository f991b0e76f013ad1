#include "record/stacks/symbols_process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/process.h"

enum { LOOK_EVERY_MS = 100, PATIENCE_MS = 5000 };

static void start(struct symbols_process *process)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    AUTO_FREE char *program = files_module(SYMBOLS_PROGRAM);
    process->socket = ends[0];
    process->pid = process_spawn(&(struct spawn){.program = program,
                                                 .fds = {ends[1], SPAWN_NO_FILE, SPAWN_NO_FILE},
                                                 .fd_count = 3,
                                                 .has_own_session = true});
    if (!process->pid)
        close(ends[0]);
    close(ends[1]);
}

void symbols_dismiss(struct symbols_process *process)
{
    if (!process->pid)
        return;
    kill(process->pid, SIGKILL);
    close(process->socket);
    process_reap_killed(process->pid, &process->cpu_ns);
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
