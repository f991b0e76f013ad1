/* How a rank finds its node's recorder, or starts it. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "common/fail.h"
#include "job/node.h"
#include "record/record.h"

/* Abstract, so it is local to the node and vanishes with its owner, however that ends. */
static struct sockaddr_un node_address(const char *job_id, const char *node_folder)
{
    AUTO_FREE char *key = xasprintf("%u/%s/%s", geteuid(), job_id, node_folder);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "metrihost-node-%016" PRIx64,
             checksum_of_text(key));
    return address;
}

_Noreturn static void record_node(const struct record_options *rank_options, const char *folder,
                                  int listener)
{
    files_keep_only((int *[]){&listener}, 1);

    struct job_part part = job_role_of(rank_options)->part;
    part.is_node = true;
    part.rank = -1;
    struct job_role job = job_role_for(&part);
    job.server = node_server_new(listener, &part);
    job.hooks.note_plugin = node_server_note_devices;
    job.hooks.add_sources = node_server_prepare;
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
    struct sockaddr_un address = node_address(job->hooks.job_id, key);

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
        } else {
            int child = listen(fd, SOMAXCONN) < 0 ? -1 : job_fork_detached();
            if (child < 0)
                break;
            if (child == 0)
                record_node(options, folder, fd);
        }
    }
    return fail(errno, "cannot start or reach the node's recorder: %m");
}
