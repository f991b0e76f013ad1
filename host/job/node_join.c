#include "job/node_join.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/files.h"
#include "common/fail.h"
#include "job/node.h"
#include "job/node_devices.h"
#include "record/record.h"

/* Abstract, so it is local to the node and vanishes with its owner, however that ends. */
static struct sockaddr_un node_address(const struct rank *rank, const char *node_folder)
{
    AUTO_FREE char *key = xasprintf("%u/%s/%s", geteuid(), rank->job_id, node_folder);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "metrihost-node-%016" PRIx64,
             checksum_of_text(key));
    return address;
}

_Noreturn static void record_node(const struct record_options *rank_options, const char *folder,
                                  int listener)
{
    /* The launcher signals a rank's process group, and waits for its output to close. */
    setsid();
    close(STDERR_FILENO);
    files_keep_only((int *[]){&listener}, 1);

    const struct rank *rank = &job_role_of(rank_options)->rank;
    struct job_role job;
    job_role_init(&job, rank, node_server_new(listener, rank));
    struct record_options options = *rank_options;
    options.job_hooks = &job.hooks;
    options.folder = folder;
    options.command = NULL;
    options.pids.count = 0;
    options.duration_ns = 0;
    options.per_thread = false;
    options.live = NULL;

    struct record_result result;
    int error = record_run(&options, &result);
    node_server_finish(job.server, error ? fail_message() : NULL, &result.losses);
    _exit(EXIT_SUCCESS);
}

/* As a grandchild, so that it is no child for this rank to reap. Returns 0, or -1 with errno. */
static int start_node_recorder(const struct record_options *options, const char *folder,
                               int listener)
{
    pid_t child = listen(listener, SOMAXCONN) < 0 ? -1 : fork();
    if (child < 0)
        return -1;
    if (child == 0 && fork() == 0)
        record_node(options, folder, listener);
    if (child == 0)
        _exit(EXIT_SUCCESS); /* if that failed, no greeting comes */
    waitpid(child, NULL, 0);
    return 0;
}

char *node_folder_in(const char *job_folder)
{
    struct utsname system;
    uname(&system);
    return xasprintf("%s/node-%s", job_folder, system.nodename);
}

/* Whoever binds the address first starts the recorder. */
int node_join(const struct record_options *options, const char *job_folder)
{
    enum { MOST_TRIES = 5000, MOST_STARTS = 3 };
    struct job_role *job = job_role_of(options);
    AUTO_FREE char *whole_path = realpath(job_folder, NULL);
    if (!whole_path)
        return fail(errno, "cannot use %s as a folder: %m", job_folder);
    AUTO_FREE char *key = node_folder_in(whole_path);
    AUTO_FREE char *folder = node_folder_in(job_folder);
    struct sockaddr_un address = node_address(&job->rank, key);

    for (int try = 0, starts = 0; try < MOST_TRIES; try++) {
        CLEANUP(files_close) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
        if (fd < 0)
            break;
        if (connect(fd, &address, sizeof address) == 0) {
            if (!node_peer_is_ours(fd))
                return fail(EACCES, "another user holds this job's socket; choose another -o");
            int error = node_await(job, fd);
            if (error)
                return error;
            char greeting;
            if (recv(fd, &greeting, 1, MSG_PEEK) <= 0)
                continue; /* it ended, or died, before it had greeted us */
            job->hooks.connection = fd;
            fd = -1;
            if (greeting == NODE_READY)
                node_readers_start(options);
            return 0;
        }
        if (bind(fd, &address, sizeof address) < 0) {
            if (errno != EADDRINUSE)
                break;
            usleep(1000); /* bound, but not listening yet */
        } else if (access(folder, F_OK) == 0) {
            job->node_was_recorded = true;
            return 0;
        } else if (starts++ == MOST_STARTS) {
            return fail(ECHILD, "the node's recorder dies as it starts; check `ulimit -a`");
        } else if (start_node_recorder(options, folder, fd) < 0) {
            break;
        }
    }
    return fail(errno, "cannot start or reach the node's recorder: %m");
}
