#include "record/worker_process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"
#include "base/wait.h"
#include "common/clock.h"
#include "common/fail.h"

static bool has_exited(const struct worker_process *process)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid != 0;
}

/* Ends the worker if need be, with whatever its plugin started, and returns its wait status. */
static int reap(struct worker_process *process)
{
    kill(-process->pid, SIGKILL);
    int status = process_reap_killed(process->pid, &process->cpu_ns);
    process->pid = 0;
    files_close(&process->socket);
    return status;
}

/* Takes `what` over. */
static void report(struct worker_process *process, enum worker_end end, char *what)
{
    struct worker_fault fault = {
        .end = end, .callback = process->status->activity.callback, .what = what};
    process->report(process->context, &fault);
    free(what);
}

static void report_exit(struct worker_process *process)
{
    int status = reap(process);
    if (process->may_exit && status == 0 && process->status->activity.callback == CALLBACK_NONE)
        return;
    if (process->status->threw)
        report(process, WORKER_THREW, xstrdup("threw a C++ exception"));
    else if (WIFEXITED(status))
        report(process, WORKER_EXITED, xasprintf("called exit(%d)", WEXITSTATUS(status)));
    else
        report(process, WORKER_CRASHED, xasprintf("crashed (%s)", strsignal(WTERMSIG(status))));
}

static void check_for_hang(struct worker_process *process, bool is_awaited)
{
    if (!watchdog_look(&process->watchdog, &process->status->activity, is_awaited,
                       process->timeout_ns))
        return;
    reap(process);
    report(process, WORKER_HUNG, watchdog_describe_hang(process->timeout_ns));
}

static void listen_to(struct worker_process *process, bool is_awaited)
{
    /* Before reading, so that no last word is missed. A child of the plugin may hold the socket. */
    bool is_over = has_exited(process);
    char word;
    ssize_t length;
    while ((length = recv(process->socket, &word, 1, MSG_DONTWAIT)) == 1) {
        process->watchdog.stuck_ns = 0;
        if (word == WORKER_DONE) {
            process->step_done = true;
            return;
        }
        if (process->make_room)
            process->make_room(process->context);
        if (!is_awaited)
            return;
    }
    if (is_over || length == 0 || errno != EAGAIN)
        report_exit(process);
    else
        check_for_hang(process, is_awaited);
}

void worker_process_attend(struct worker_process *process)
{
    if (process->pid)
        listen_to(process, false);
}

bool worker_process_await_step(struct worker_process *process)
{
    AUTO_FREE char *what = xasprintf("the %s plugin", process->name);
    struct wait wait = wait_begin(what);
    process->watchdog.looked_at = clock_now();
    while (process->pid && !process->step_done) {
        poll(&(struct pollfd){process->socket, POLLIN}, 1, WAIT_LOOK_EVERY_MS);
        listen_to(process, true);
        if (process->pid && !process->step_done && wait_check(&wait)) {
            reap(process);
            report(process, WORKER_HUNG, xstrdup("was interrupted"));
        }
    }
    bool done = process->step_done;
    process->step_done = false;
    return done;
}

void worker_process_order_step(struct worker_process *process)
{
    if (process->pid)
        send(process->socket, "", 1, MSG_NOSIGNAL);
}

int worker_process_refusal(const struct worker_process *process)
{
    AUTO_FREE char *refusal = WORKER_TEXT(process->status->refusal);
    return *refusal ? fail(ENOTSUP, "%s", refusal) : 0;
}

void worker_process_dismiss(struct worker_process *process)
{
    if (!process->pid)
        return;
    process->may_exit = true;
    shutdown(process->socket, SHUT_WR);
    while (process->pid)
        worker_process_await_step(process);
}

void worker_process_close(struct worker_process *process)
{
    files_close(&process->socket);
    if (process->status)
        munmap(process->status, process->memory_size);
    process->status = NULL;
}

int worker_process_open(struct worker_process *process, size_t memory_size)
{
    int fd = memfd_create("metrihost-worker", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)memory_size) < 0) {
        int error = fail(errno, "cannot make memory for its worker: %m");
        files_close(&fd);
        return error;
    }
    void *memory = mmap(NULL, memory_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    process->status = must(memory == MAP_FAILED ? NULL : memory);
    process->memory_size = memory_size;
    process->memory_fd = fd;
    return 0;
}

int worker_process_start(struct worker_process *process, const char *mode, const char *name,
                         const char *library, char *const *tokens)
{
    CLEANUP(files_close) int memory_fd = process->memory_fd;
    process->name = name;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(errno, "cannot make a socket for its worker: %m");
    process->socket = ends[0];
    CLEANUP(files_close) int theirs = ends[1];

    AUTO_FREE char *program = files_module("metrihost-worker");
    CLEANUP(strings_free) struct strings words = {0};
    strings_add(&words, program);
    strings_add(&words, mode);
    strings_add(&words, name);
    strings_add(&words, library);
    for (; tokens && *tokens; tokens++)
        strings_add(&words, *tokens);
    int output = process->is_muted ? SPAWN_NO_FILE : STDERR_FILENO;
    process->pid = process_spawn(&(struct spawn){
        .program = program,
        .words = words.items,
        .fds = {SPAWN_NO_FILE, output,
                output, [WORKER_SOCKET_FD] = theirs, [WORKER_MEMORY_FD] = memory_fd},
        .fd_count = WORKER_MEMORY_FD + 1,
        .has_own_session = true, /* so that its plugin's children end with it */
    });
    return process->pid ? 0 : fail(errno, "cannot start %s: %m", program);
}
