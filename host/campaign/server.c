#include "campaign/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "campaign/outcome.h"
#include "common/clock.h"
#include "common/fail.h"

static const uint64_t USUAL_READY_NS = 60 * NS_PER_S, POLL_NS = 20 * NS_PER_MS;
/* Totals between two times are interpolated. They are exact if the server rests around both. */
static const uint64_t REST_NS = 3 * INVOCATION_SERVER_INTERVAL_NS;

static bool accepts(const void *address, socklen_t size)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    CLEANUP(files_close) int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    return fd >= 0 && connect(fd, address, size) == 0;
}

static bool loopback_accepts(uint16_t port)
{
    struct sockaddr_in four = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    return accepts(&four, sizeof four) || accepts(&six, sizeof six);
}

/* Fails with its last output if the server has ended. The supervisor may have reaped it. */
static int check_alive(const struct server *server, const char *complaint)
{
    if (waitpid(server->recorder, NULL, WNOHANG) == 0)
        return 0;
    AUTO_FREE char *said = complaint_read(server->output, true);
    return fail(ECANCELED, "%s%s%s", complaint, *said ? ": " : "", said);
}

/* Fails with -ECANCELED or -ETIMEDOUT if it is not ready yet. */
static int check_ready(struct server *server, uint64_t timeout_ns)
{
    const struct configuration *configuration = server->configuration;
    struct script ready = {.what = "ready", .text = configuration->ready, .timeout_ns = timeout_ns};
    if (!configuration->port)
        return runner_script(server->runner, ready, configuration);
    if (loopback_accepts(configuration->port))
        return 0;
    return fail(ECANCELED, "nothing listens on port %u of localhost", configuration->port);
}

static int wait_until_ready(struct server *server)
{
    struct supervisor *supervisor = &server->runner->supervisor;
    uint64_t limit = server->runner->plan->ready_timeout_ns, begun = clock_now();
    if (!limit)
        limit = USUAL_READY_NS;
    for (;;) {
        int error = check_ready(server, limit);
        if (error && error != -ECANCELED && error != -ETIMEDOUT)
            return error;
        if (check_alive(server,
                        "the server, which must stay in the foreground, ended before the run"))
            return -ECANCELED;
        if (!error)
            return 0;
        if (clock_now() - begun >= limit)
            return fail_context(-ECANCELED,
                                "the server was not ready within the ready-timeout of %gs",
                                (double)limit / NS_PER_S);
        if (clock_now() - begun >= NS_PER_S)
            supervisor->tell_wait(supervisor->context, "the server");
        if ((error = supervisor_sleep(supervisor, POLL_NS, NULL)))
            return error;
    }
}

int server_start(struct server *server, const char *trace)
{
    const struct configuration *configuration = server->configuration;
    struct runner *runner = server->runner;
    server->output = -1;
    if (!configuration->server)
        return 0;
    if (configuration->port && loopback_accepts(configuration->port))
        return fail(EADDRINUSE,
                    "something listens on port %u already, and would be measured in place of the "
                    "server; stop it, or choose another port",
                    configuration->port);
    server->path = xasprintf("%s/%s.server", runner->folder->path, trace);
    server->output_path = xasprintf("%s.log", server->path);
    int error = folder_check_in_place(runner->folder);
    if (error || (error = files_remove_tree(server->path)))
        return error;
    unlink(server->output_path);
    server->output = open(server->output_path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (server->output < 0)
        return fail(errno, "cannot write %s: %m", server->output_path);

    CLEANUP(strings_free) struct strings words = {0};
    invocation_of_server(&words, runner, configuration, server->path);
    struct child child = {.words = &words,
                          .environment = &configuration->environment,
                          .output = server->output,
                          .errors = server->output};
    pid_t pid = supervisor_spawn(&runner->supervisor, &child, BACKGROUND);
    if (pid < 0)
        return pid;
    server->recorder = pid;
    return wait_until_ready(server);
}

int server_begin_run(struct server *server)
{
    if (!server->recorder)
        return 0;
    int error = supervisor_sleep(&server->runner->supervisor, REST_NS, NULL);
    server->from = clock_now();
    return error;
}

static int add_counters(const struct server *server, uint64_t to, struct log_entry *run)
{
    CLEANUP(summary_free) struct summary *whole = NULL, *during = NULL;
    int error = summary_read(server->path, NULL, &whole);
    if (error)
        return error;
    struct summary_options options = {.window.to = to - whole->started};
    if (server->from > whole->started)
        options.window.from = server->from - whole->started;
    error = summary_read(server->path, &options, &during);
    if (!error)
        outcome_add_server(run, during);
    return error;
}

int server_end_run(struct server *server, struct log_entry *run)
{
    if (!server->recorder)
        return 0;
    struct supervisor *supervisor = &server->runner->supervisor;
    uint64_t to = clock_now() + REST_NS / 2;
    int error = supervisor_sleep(supervisor, REST_NS, NULL);
    if (error)
        return error;
    if (check_alive(server, "the server ended during the run"))
        entry_exclude(run, RUN_FAILED, "%s", fail_message());
    server->recorder = 0;
    error = supervisor_end_group(supervisor, BACKGROUND);
    if (!error && run->status == RUN_OK && add_counters(server, to, run))
        strings_add(&run->warnings, "the server's counters are lost, since its trace is not whole; "
                                    "a server must end within 10 s of SIGTERM");
    return error;
}

void server_stop(struct server *server)
{
    AUTO_FREE char *cause = xstrdup(fail_message());
    if (server->recorder)
        supervisor_end_group(&server->runner->supervisor, BACKGROUND);
    if (server->path && !folder_check_in_place(server->runner->folder)) {
        if (!server->keeps_trace)
            files_remove_tree(server->path);
        if (!server->keeps_trace || lseek(server->output, 0, SEEK_END) == 0)
            unlink(server->output_path);
    }
    files_close(&server->output);
    free(server->path);
    free(server->output_path);
    fail(ECANCELED, "%s", cause);
}
