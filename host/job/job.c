#include "job/job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"
#include "job/node.h"
#include "record/folder.h"

/*
 * Each rank that finishes appends a byte to the tally, and so learns its place. That takes no lock,
 * which some file systems lack. The tally is there from rank 0's start to the last rank's end.
 */
#define TALLY_NAME ".finished"
/* Says that the job made its folder, so that whichever rank fails last may remove it. */
#define NEW_NAME ".new"

struct job_paths {
    char *folder, *rank_folder, *tally, *is_new;
};

static void free_paths(struct job_paths *paths)
{
    free(paths->folder);
    free(paths->rank_folder);
    free(paths->tally);
    free(paths->is_new);
}

static int open_tally(const struct job_paths *paths)
{
    return open(paths->tally, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                0666);
}

static bool is_last_to_finish(const struct job_paths *paths, const struct job_part *part)
{
    CLEANUP(files_close) int fd = open_tally(paths);
    return fd >= 0 && write(fd, ".", 1) == 1 && lseek(fd, 0, SEEK_CUR) == (off_t)part->ranks &&
           unlink(paths->tally) == 0;
}

/* Emptying a failed job's folder with a shell's wildcard leaves the hidden tally. */
static bool has_stale_tally(const struct job_paths *paths)
{
    struct stat tally;
    return lstat(paths->tally, &tally) == 0 && tally.st_size > 0 &&
           files_any_named(paths->folder, "rank-*") == 0;
}

/* A larger job finds no folders of its highest ranks there, but must not add them either. */
static bool holds_another_run(const struct job_paths *paths)
{
    return files_exist(paths->folder, "traces.otf2") || files_exist(paths->folder, JOURNAL_NAME) ||
           access(paths->rank_folder, F_OK) == 0 ||
           (files_exist(paths->folder, "rank-0/traces.otf2") && access(paths->tally, F_OK) < 0);
}

static void mark_as_new(const struct job_paths *paths)
{
    mknod(paths->is_new, S_IFREG | 0666, 0);
}

static int enter_folder(const struct job_paths *paths, const struct job_part *part)
{
    bool is_new = access(paths->folder, F_OK) < 0;
    int error = files_make_folders(paths->folder);
    if (error)
        return fail(-error, "%s; choose another folder with -o", fail_message());
    if (is_new)
        mark_as_new(paths);
    bool is_stale = has_stale_tally(paths);
    if (part->rank != 0 && !is_stale)
        return 0;
    CLEANUP(files_close) int fd = open_tally(paths);
    if (fd < 0 || (is_stale && ftruncate(fd, 0) < 0))
        return fail(errno, "cannot write in %s: %m; choose another folder with -o", paths->folder);
    return 0;
}

/* What a job that could not start has made would only be in the next attempt's way. */
static void undo_start(const struct job_paths *paths, const struct job_part *part, bool ended_node)
{
    if (part->rank == 0)
        unlink(paths->tally);
    if (ended_node && files_any_named(paths->folder, "rank-*") == 0) {
        AUTO_FREE char *node_folder = node_folder_in(paths->folder);
        files_remove_at(AT_FDCWD, node_folder);
    }
}

static void remove_if_new(const struct job_paths *paths)
{
    if (files_any_named(paths->folder, "!(" NEW_NAME ")") == 0 && unlink(paths->is_new) == 0 &&
        rmdir(paths->folder) < 0)
        mark_as_new(paths); /* for the rank that has just come in */
}

static int run_rank(const struct record_options *given, const struct job_part *part,
                    const struct job_paths *paths, struct record_result *result)
{
    struct job_role job = job_role_for(part);
    job.hooks.add_sources = node_client_prepare;
    struct record_options options = *given;
    options.job_hooks = &job.hooks;
    options.folder = paths->rank_folder;
    if (part->rank != 0) {
        options.live = NULL;
        options.tell = NULL;
    }
    int error = enter_folder(paths, part);
    if (!error)
        error = node_join(&options, paths->folder);
    if (!error)
        error = record_run(&options, result);
    bool ended_node = job.hooks.connection >= 0 && node_client_finish(&job, &result->losses);
    files_close(&job.hooks.connection);
    if (!result->started)
        undo_start(paths, part, ended_node);
    return error;
}

int job_record(const struct record_options *options, const struct job_part *part,
               struct record_result *result)
{
    *result = (struct record_result){0};
    CLEANUP(free_paths) struct job_paths paths;
    paths.folder = options->folder ? xstrdup(options->folder)
                                   : run_folder_name(options, or_empty(part->job_id));
    paths.rank_folder = xasprintf("%s/rank-%" PRId64, paths.folder, part->rank);
    paths.tally = xasprintf("%s/" TALLY_NAME, paths.folder);
    paths.is_new = xasprintf("%s/" NEW_NAME, paths.folder);
    if (holds_another_run(&paths))
        return fail(EEXIST,
                    "%s holds another run, which is never overwritten; choose another "
                    "folder with -o",
                    paths.folder);

    int error = run_rank(options, part, &paths, result);
    if (result->started)
        unlink(paths.is_new);
    else
        remove_if_new(&paths);
    if (!error && !part->ranks && part->rank == 0 && options->tell) {
        AUTO_FREE char *text = xasprintf(
            "once all ranks have ended, `metrihost report %s` sums the job up", paths.folder);
        options->tell(text);
    }
    free(result->folder);
    result->folder = !error && is_last_to_finish(&paths, part) ? xstrdup(paths.folder) : NULL;
    return error;
}
