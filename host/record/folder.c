#include "record/folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"
#include "record/target.h"

char *run_folder_name(const struct record_options *options, const char *job_id)
{
    enum { LONGEST_SUBJECT = 40 };
    AUTO_FREE char *subject = target_subject(options);
    char *name = basename(subject);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("._+-", *c))
            *c = '_';
    if (job_id)
        return xasprintf("metrihost-%.*s-job%s%s", LONGEST_SUBJECT, name, *job_id ? "-" : "",
                         job_id);
    char when[32];
    struct tm now;
    strftime(when, sizeof when, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));
    return xasprintf("metrihost-%.*s-%s", LONGEST_SUBJECT, name, when);
}

static int make_default(struct run_folder *folder, const struct record_options *options)
{
    AUTO_FREE char *name = run_folder_name(options, NULL);
    folder->path = xstrdup(name);
    for (unsigned attempt = 2; mkdir(folder->path, 0777) < 0; attempt++) {
        if (errno != EEXIST)
            return fail(errno, "cannot make the folder %s: %m", folder->path);
        free(folder->path);
        folder->path = xasprintf("%s-%u", name, attempt);
    }
    folder->is_new = true;
    return 0;
}

static int make_named(struct run_folder *folder)
{
    folder->is_new = access(folder->path, F_OK) < 0;
    if (folder->is_new)
        return files_make_folders(folder->path);
    return files_any_named(folder->path, "*") > 0
               ? fail(EEXIST, "%s exists and is not empty, and is never overwritten", folder->path)
               : 0;
}

/* What we have just made is no link, unless someone swapped it. */
static int open_folder(struct run_folder *folder)
{
    folder->fd =
        open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (folder->is_new ? O_NOFOLLOW : 0));
    return folder->fd < 0 ? fail(errno, "cannot use %s as a folder: %m", folder->path) : 0;
}

int run_folder_claim(struct run_folder *folder, const struct record_options *options,
                     struct journal **journal)
{
    *folder =
        (struct run_folder){.path = options->folder ? xstrdup(options->folder) : NULL, .fd = -1};
    int error = options->folder ? make_named(folder) : make_default(folder, options);
    if (!error)
        error = open_folder(folder);
    folder->has_journal = !error; /* already, should memory run out while it is set up */
    if (!error && (error = journal_create(folder->fd, journal)))
        fail_context(error, "cannot write in %s", folder->path);
    if (!error && options->job_hooks)
        journal_set_of_job(*journal);
    folder->has_journal = !error;
    folder->is_new &= error != -EEXIST; /* another run has just taken it */
    return error ? fail(-error, "%s; choose another folder with -o", fail_message()) : 0;
}

static void follow_rename(struct run_folder *folder)
{
    if (files_is_at(folder->fd, folder->path))
        return;
    AUTO_FREE char *link = files_path_of(folder->fd);
    char *path = realpath(link, NULL);
    if (path) {
        free(folder->path);
        folder->path = path;
    }
}

int run_folder_restore(struct run_folder *folder)
{
    struct stat status;
    if (fstat(folder->fd, &status) == 0 && status.st_nlink > 0) {
        follow_rename(folder);
        return 0;
    }
    files_close(&folder->fd);
    int error = make_named(folder);
    folder->is_new = true;
    return error ? error : open_folder(folder);
}

void run_folder_abandon(struct run_folder *folder)
{
    if (folder->has_journal)
        unlinkat(folder->fd, JOURNAL_NAME, 0);
    if (folder->is_new)
        rmdir(folder->path);
}

void run_folder_free(struct run_folder *folder)
{
    if (folder->path)
        files_close(&folder->fd);
    free(folder->path);
    folder->path = NULL;
}
