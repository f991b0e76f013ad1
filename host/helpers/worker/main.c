/* The process in which a foreign plugin runs, so that its faults cost it alone. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helpers/worker/job.h"

static void ignore_signal(int number)
{
}

/* A batch system signals every process of a job; our end is the recorder's to decide. */
static void outlive_job_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE};
    /* A handler, since programs that the plugin starts would inherit SIG_IGN. */
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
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
    outlive_job_signals();

    struct job job = {status, .name = argv[2], .library = argv[3], .tokens = argv + 4};
    if (strcmp(argv[1], WORKER_JOB_TRIAL) == 0)
        job_trial(&job);
    else
        job_record(&job);
    fflush(NULL);
    /* Not exit: destructors of plugins are known to hang, and all is saved. */
    _exit(EXIT_SUCCESS);
}
