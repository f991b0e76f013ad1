#include "trace/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/outfile.h"
#include "common/fail.h"
#include "trace/convert/finish.h"
#include "trace/journal.h"
#include "trace/read/reader.h"

/* The journal of a run whose recorder still holds its lock, or -1. */
static int open_live_journal(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/" JOURNAL_NAME, folder);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && (flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK))
        files_close(&fd);
    return fd;
}

static bool is_any_live(const struct strings *runs)
{
    array_for_each (run, runs) {
        CLEANUP(files_close) int journal = open_live_journal(*run);
        if (journal >= 0)
            return true;
    }
    return false;
}

/* A copy can be large, and `report | head` ends us with SIGPIPE. This child outlives any end. */
static void start_remover(struct snapshot *snapshot)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0) {
        setsid();
        files_keep_only((int *[]){&ends[0]}, 1);
        TEMP_FAILURE_RETRY(read(ends[0], &(char){0}, 1));
        files_remove_at(AT_FDCWD, snapshot->temporary);
        _exit(EXIT_SUCCESS);
    }
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return;
    }
    snapshot->remover = pid;
    snapshot->remover_fd = ends[1];
}

static int make_temporary(struct snapshot *snapshot)
{
    const char *parent = files_temporary_folder();
    AUTO_FREE char *folder = xasprintf("%s/metrihost-XXXXXX", parent);
    if (!mkdtemp(folder))
        return fail(errno, "no folder for a copy in %s: %m; set TMPDIR to another", parent);
    snapshot->temporary = xstrdup(folder);
    start_remover(snapshot);
    return 0;
}

/* A part of a job that has ended is only linked. */
static int copy_run(const char *run, const char *copy)
{
    CLEANUP(files_close) int journal = open_live_journal(run);
    if (journal < 0)
        return symlink(run, copy) < 0 ? fail(errno, "%m") : 0;
    if (mkdir(copy, 0700) < 0)
        return fail(errno, "%m");
    CLEANUP(files_close) int folder = open(copy, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? fail(errno, "%m") : finish_snapshot(folder, journal);
}

static int copy_all(struct snapshot *snapshot, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return fail(errno, "%m");
    int error = make_temporary(snapshot);
    if (error)
        return error;
    snapshot->path = xasprintf("%s/%s", snapshot->temporary, basename(real));
    CLEANUP(strings_free) struct strings runs = {0};
    if (!trace_list(real, &runs))
        return copy_run(real, snapshot->path);

    if (mkdir(snapshot->path, 0700) < 0)
        return fail(errno, "%m");
    array_for_each (run, &runs) {
        AUTO_FREE char *copy = xasprintf("%s/%s", snapshot->path, basename(*run));
        if ((error = copy_run(*run, copy)))
            return error;
    }
    return 0;
}

int snapshot_take(struct snapshot *snapshot, const char *path, const char *output)
{
    *snapshot = (struct snapshot){0};
    CLEANUP(strings_free) struct strings runs = {0};
    trace_list(path, &runs);
    if (!is_any_live(&runs)) {
        snapshot->path = xstrdup(path);
        return 0;
    }
    int error = output ? outfile_spare_input(output, path) : 0;
    if (!error && (error = copy_all(snapshot, path)))
        return fail_context(error, "%s is still being recorded, and cannot be read yet", path);
    return error;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (snapshot->remover) {
        close(snapshot->remover_fd);
        waitpid(snapshot->remover, NULL, 0);
    }
    if (snapshot->temporary)
        files_remove_at(AT_FDCWD, snapshot->temporary);
    free(snapshot->temporary);
    free(snapshot->path);
    *snapshot = (struct snapshot){0};
}
