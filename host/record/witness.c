#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/process.h"
#include "helpers/witness/protocol.h"
#include "record/relay.h"

void witness_start(struct witness *witness)
{
    AUTO_FREE char *program = files_module("signal-witness");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    /* Not under our name, or `pkill metrihost` would look like a signal to everyone. */
    char *words[] = {"signal-witness", NULL};
    witness->pid = process_spawn(&(struct spawn){.program = program,
                                                 .words = words,
                                                 .environment = words + 1,
                                                 .fds = {ends[1]},
                                                 .fd_count = 1});
    if (!witness->pid)
        close(ends[0]);
    witness->socket = ends[0];
    close(ends[1]);
}

bool witness_saw(struct witness *witness, int signal, pid_t sender)
{
    enum { PATIENCE_MS = 1000 };
    struct witness_question question = {.signal = signal, .sender = sender};
    bool answer = false;
    if (witness->pid && (send(witness->socket, &question, sizeof question, MSG_NOSIGNAL) < 0 ||
                         poll(&(struct pollfd){witness->socket, POLLIN}, 1, PATIENCE_MS) < 1 ||
                         recv(witness->socket, &answer, sizeof answer, 0) < 1))
        witness_dismiss(witness);
    return answer;
}

void witness_release(const struct witness *witness)
{
    if (witness->pid)
        shutdown(witness->socket, SHUT_RDWR);
}

void witness_dismiss(struct witness *witness)
{
    if (!witness->pid)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    close(witness->socket);
    witness->pid = 0;
}
