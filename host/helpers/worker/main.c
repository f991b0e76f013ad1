/* The process in which a foreign plugin runs, so that its faults cost it alone. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fail.h"
#include "helpers/worker/worker.h"

static void *(*current_exception_type)(void);
static bool *threw;

/* Exits if the recorder is gone. */
void worker_say(char word)
{
    if (TEMP_FAILURE_RETRY(send(WORKER_SOCKET_FD, &word, 1, MSG_NOSIGNAL)) != 1)
        _exit(EXIT_FAILURE);
}

bool worker_step_done(const struct worker_request *request, int error)
{
    if (error)
        snprintf(request->status->refusal, sizeof request->status->refusal, "%s", fail_message());
    fflush(NULL);
    worker_say(WORKER_DONE);
    char word;
    return !error && TEMP_FAILURE_RETRY(recv(WORKER_SOCKET_FD, &word, 1, 0)) == 1;
}

/* An exception that finds no handler ends in abort, like a failed assertion. */
static void note_abort(int number)
{
    *threw = current_exception_type() != NULL;
    signal(SIGABRT, SIG_DFL);
    raise(SIGABRT);
}

int worker_load(const struct worker_request *request, struct plugin *plugin)
{
    struct worker_status *status = request->status;
    void *library;
    int error;
    WATCHED(&status->activity, CALLBACK_CONSTRUCTOR,
            error = plugin_open(plugin, request->name, request->library, &library));
    if (error)
        return error;
    threw = &status->threw;
    current_exception_type = dlsym(library, "__cxa_current_exception_type");
    if (current_exception_type)
        signal(SIGABRT, note_abort); // NOLINT(bugprone-signal-handler): the process is ending
    WATCHED(&status->activity, CALLBACK_GET_INFO, error = plugin_read_tables(plugin, library));
    if (!realpath(plugin->path, status->path))
        snprintf(status->path, sizeof status->path, "%s", request->library);
    return error;
}

static void ignore_signal(int number)
{
}

/* A batch system signals every process of a job; our end is the recorder's to decide. */
static void outlive_worker_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE};
    /* A handler, since programs that the plugin starts would inherit SIG_IGN. */
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        signal(numbers[i], ignore_signal);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static struct worker_status *map_shared_memory(void)
{
    struct stat file;
    if (fstat(WORKER_MEMORY_FD, &file) < 0)
        return NULL;
    void *memory =
        mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_MEMORY_FD, 0);
    close(WORKER_MEMORY_FD);
    return memory == MAP_FAILED ? NULL : memory;
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct worker_status *status = argc < 4 ? NULL : map_shared_memory();
    if (!status) {
        fputs("metrihost-worker is started by `metrihost run` and `metrihost check`\n", stderr);
        return EXIT_FAILURE;
    }
    fcntl(WORKER_SOCKET_FD, F_SETFD, FD_CLOEXEC);
    outlive_worker_signals();

    struct worker_request request = {
        .status = status, .name = argv[2], .library = argv[3], .tokens = argv + 4};
    if (strcmp(argv[1], WORKER_MODE_TRIAL) == 0)
        worker_trial(&request);
    else
        worker_record(&request);
    fflush(NULL);
    /* Not exit: destructors of plugins are known to hang, and all is saved. */
    _exit(EXIT_SUCCESS);
}
