#include "helpers/worker/job.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fail.h"

static void *(*current_exception_type)(void);
static bool *threw;

/* If metrihost is gone, so is our purpose. */
void job_say(char word)
{
    if (TEMP_FAILURE_RETRY(send(WORKER_SOCKET_FD, &word, 1, MSG_NOSIGNAL)) != 1)
        _exit(EXIT_FAILURE);
}

bool job_step_done(const struct job *job, int error)
{
    if (error)
        snprintf(job->status->refusal, sizeof job->status->refusal, "%s", fail_message());
    fflush(NULL);
    job_say(WORKER_DONE);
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

int job_load(const struct job *job, struct plugin *plugin)
{
    struct worker_status *status = job->status;
    void *library;
    int error;
    WATCHED(&status->activity, CALLBACK_CONSTRUCTOR,
            error = plugin_open(plugin, job->name, job->library, &library));
    if (error)
        return error;
    threw = &status->threw;
    current_exception_type = dlsym(library, "__cxa_current_exception_type");
    if (current_exception_type)
        signal(SIGABRT, note_abort); // NOLINT(bugprone-signal-handler): the process is ending
    WATCHED(&status->activity, CALLBACK_GET_INFO, error = plugin_read_tables(plugin, library));
    if (!realpath(plugin->path, status->path))
        snprintf(status->path, sizeof status->path, "%s", job->library);
    return error;
}
