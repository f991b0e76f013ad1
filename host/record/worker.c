#include "record/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/files.h"
#include "plugin/worker/protocol.h"

enum worker_phase { PHASE_STARTING, PHASE_MEASURING, PHASE_SAVED };

struct worker {
    struct source source; /* its fd is the socket */
    struct session *session;
    const char *name;
    pid_t pid; /* 0 once it is gone */
    struct worker_page *page;
    struct ring rings[WORKER_RING_COUNT];
    enum worker_phase phase;
    bool step_done;
    /* For the watchdog. */
    uint32_t calls_seen;
    uint64_t looked_at;
    uint64_t stuck_ns;
};

static void report_fault(struct worker *worker, const char *what)
{
    const char *callback = callback_name(worker->page->activity.callback);
    const char *cost = worker->phase == PHASE_SAVED      ? "its data was already saved"
                       : worker->phase == PHASE_STARTING ? "its metrics are lost"
                       : worker->page->is_async ? "the samples that it had not delivered are lost"
                                                : "its metrics end there";
    channel_problem(&worker->session->channel,
                    worker->phase == PHASE_SAVED ? METRIHOST_WARNING : METRIHOST_LOSS, worker->name,
                    "the plugin %s in %s; %s", what, callback, cost);
}

/* Ends the worker if need be, with whatever its plugin started, and returns its wait status. */
static int reap(struct worker *worker)
{
    int status = 0;
    struct rusage usage = {0};
    kill(-worker->pid, SIGKILL);
    wait4(worker->pid, &status, 0, &usage);
    worker->session->helpers_cpu_ns +=
        (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
        (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
    worker->pid = 0;
    files_close(&worker->source.fd);
    return status;
}

static void bury(struct worker *worker)
{
    int status = reap(worker);
    bool ended_well = worker->phase == PHASE_SAVED && status == 0 &&
                      worker->page->activity.callback == CALLBACK_NONE;
    if (ended_well)
        return;
    AUTO_FREE char *what = worker->page->threw ? xstrdup("threw a C++ exception")
                           : WIFEXITED(status)
                               ? xasprintf("called exit(%d)", WEXITSTATUS(status))
                               : xasprintf("crashed (%s)", strsignal(WTERMSIG(status)));
    report_fault(worker, what);
}

static bool has_exited(const struct worker *worker)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)worker->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid != 0;
}

/* Time is counted in our own looks, so that a job that was suspended does not seem to hang. */
static void check_for_hang(struct worker *worker, bool is_awaited)
{
    uint64_t now = clock_now(), timeout = worker->session->options->plugin_timeout_ns;
    uint32_t calls = worker->page->activity.calls;
    bool is_busy = is_awaited || worker->page->activity.callback != CALLBACK_NONE;
    worker->stuck_ns =
        is_busy && calls == worker->calls_seen
            ? worker->stuck_ns + MIN(now - worker->looked_at, 2 * JOURNAL_DRAIN_PERIOD_NS)
            : 0;
    worker->calls_seen = calls;
    worker->looked_at = now;
    if (!timeout || worker->stuck_ns < timeout)
        return;
    reap(worker);
    AUTO_FREE char *what =
        xasprintf("hung for %g s (--plugin-timeout)", (double)timeout / NS_PER_S);
    report_fault(worker, what);
}

static void listen_to(struct worker *worker, bool is_awaited)
{
    /* Before reading, so that no last word is missed. A child of the plugin may hold the socket. */
    bool is_over = has_exited(worker);
    char word;
    ssize_t length;
    while ((length = recv(worker->source.fd, &word, 1, MSG_DONTWAIT)) == 1) {
        worker->stuck_ns = 0;
        if (word == WORKER_DONE) {
            worker->step_done = true;
            return;
        }
        journal_drain(worker->session->journal);
        if (!is_awaited)
            return;
    }
    if (is_over || length == 0 || errno != EAGAIN)
        bury(worker);
    else
        check_for_hang(worker, is_awaited);
}

/* Returns false if the worker is gone instead. */
static bool await_step(struct worker *worker)
{
    enum { LOOK_EVERY_MS = 50 };
    worker->looked_at = clock_now();
    while (worker->pid && !worker->step_done) {
        poll(&(struct pollfd){worker->source.fd, POLLIN}, 1, LOOK_EVERY_MS);
        listen_to(worker, true);
    }
    bool done = worker->step_done;
    worker->step_done = false;
    return done;
}

static void order_step(struct worker *worker)
{
    if (worker->pid)
        send(worker->source.fd, "", 1, MSG_NOSIGNAL);
}

static void begin(struct source *source)
{
    struct worker *worker = (struct worker *)source;
    order_step(worker);
    await_step(worker);
    worker->phase = PHASE_MEASURING;
}

static void run(struct source *source, uint64_t start)
{
    struct worker *worker = (struct worker *)source;
    worker->page->schedule.start = start;
    order_step(worker);
}

static void attend(struct source *source)
{
    struct worker *worker = (struct worker *)source;
    if (worker->pid)
        listen_to(worker, false);
}

static void stop(struct source *source, const struct rusage *usage)
{
    struct worker *worker = (struct worker *)source;
    if (usage)
        worker->page->usage = *usage;
    worker->page->command_ended = usage != NULL;
    schedule_stop(&worker->page->schedule);
}

static void finish(struct source *source)
{
    struct worker *worker = (struct worker *)source;
    if (!await_step(worker))
        return;
    worker->phase = PHASE_SAVED;
    journal_drain(worker->session->journal);
    if (!worker->page->is_async)
        session_record_ticks(worker->session, &worker->page->schedule);
    await_step(worker); /* no step is left, so this waits for finalize and the exit */
}

/* Lets a worker that will not be used call finalize and go. */
static void send_home(struct worker *worker)
{
    if (!worker->pid)
        return;
    worker->phase = PHASE_SAVED;
    shutdown(worker->source.fd, SHUT_WR);
    while (worker->pid)
        await_step(worker);
}

static void free_worker(struct source *source)
{
    struct worker *worker = (struct worker *)source;
    send_home(worker);
    files_close(&source->fd);
    if (worker->page) {
        for (size_t i = 0; i < WORKER_RING_COUNT; i++)
            journal_detach(worker->session->journal, &worker->rings[i]);
        munmap(worker->page, WORKER_MEMORY_SIZE);
    }
    free(worker);
}

static int spawn(struct worker *worker, const struct plugin_request *request, int socket,
                 int memory_fd)
{
    AUTO_FREE char *program = files_installed("lib/metrihost/metrihost-worker");
    CLEANUP(strings_free) struct strings words = {0};
    strings_add(&words, program);
    strings_add(&words, request->name);
    strings_add(&words, request->library);
    array_for_each (token, &request->tokens)
        strings_add(&words, *token);

    /* From copies above the fixed numbers, so that one dup2 cannot spoil the other. */
    CLEANUP(files_close) int high_socket = fcntl(socket, F_DUPFD_CLOEXEC, WORKER_MEMORY_FD + 1);
    CLEANUP(files_close) int high_memory = fcntl(memory_fd, F_DUPFD_CLOEXEC, WORKER_MEMORY_FD + 1);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, high_socket, WORKER_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, high_memory, WORKER_MEMORY_FD);
    /* A session of its own: the terminal's signals pass it by, and its children end with it. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int code = posix_spawn(&worker->pid, program, &actions, &attributes, words.items, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code)
        worker->pid = 0;
    return code ? fail(code, "cannot start %s: %m", program) : 0;
}

static int start(struct worker *worker, const struct plugin_request *request)
{
    CLEANUP(files_close) int memory_fd = memfd_create("metrihost-worker", MFD_CLOEXEC);
    if (memory_fd < 0 || ftruncate(memory_fd, WORKER_MEMORY_SIZE) < 0)
        return fail(errno, "cannot make memory for its worker: %m");
    void *memory = mmap(NULL, WORKER_MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
    worker->page = must(memory == MAP_FAILED ? NULL : memory);
    worker->page->target = worker->session->target;
    for (size_t i = 0; i < WORKER_RING_COUNT; i++) {
        worker->rings[i] = ring_over((char *)memory + WORKER_RING_OFFSET(i), WORKER_RING_CAPACITY);
        journal_attach(worker->session->journal, &worker->rings[i]);
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(errno, "cannot make a socket for its worker: %m");
    worker->source.fd = ends[0];
    CLEANUP(files_close) int theirs = ends[1];
    return spawn(worker, request, theirs, memory_fd);
}

#define COPY_OF(field) xstrndup(field, sizeof(field) - 1)

static int refusal_of(const struct worker *worker)
{
    AUTO_FREE char *refusal = COPY_OF(worker->page->refusal);
    return *refusal ? fail(ENOTSUP, "%s", refusal) : 0;
}

static int set_up(struct worker *worker, const struct plugin_request *request)
{
    struct session *session = worker->session;
    int error = start(worker, request);
    if (error || !await_step(worker) || (error = refusal_of(worker)))
        return error;
    if (!session_covers(session, worker->page->scope)) {
        session->has_unnamed_metrics |= worker->page->scope == SCOPE_ONCE;
        send_home(worker);
        return 0;
    }
    if (worker->page->scope <= SCOPE_PROCESS) {
        AUTO_FREE char *path = COPY_OF(worker->page->path);
        array_for_each (token, &request->tokens)
            session_run_inside(session, request->name, path, *token);
        send_home(worker);
        return 0;
    }
    order_step(worker);
    if (!await_step(worker) || (error = refusal_of(worker)))
        return error;
    AUTO_FREE char *names = COPY_OF(worker->page->metric_names);
    strings_split(&session->metric_names, names, "\n");
    return 0;
}

int worker_prepare(struct session *session, const struct plugin_request *request)
{
    static const struct source_methods methods = {begin, run, attend, stop, finish, free_worker};
    struct worker *worker = xcalloc(1, sizeof *worker);
    *worker = (struct worker){.source = {&methods, -1}, .session = session, .name = request->name};
    session_add_source(session, &worker->source);
    int error = set_up(worker, request);
    return error ? fail_context(error, "plugin %s", request->name) : 0;
}
