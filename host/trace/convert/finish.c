#include "trace/convert/finish.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"
#include "model/conditions.h"
#include "trace/convert/recording.h"
#include "trace/journal.h"
#include "trace/libotf2.h"

/* From this length on, a run is worth the milliseconds that guard it against a power cut. */
#define WORTH_A_SYNC_NS (10 * NS_PER_S)

/* The recorder writes FACT_FINISHED last, so a journal without it was cut short. */
static void explain_early_end(struct recording *recording)
{
    int write_errno = recording->header.write_errno;
    if (facts_text(&recording->facts, FACT_FINISHED))
        return;
    if (recording->is_snapshot)
        recording_add_problem(recording, METRIHOST_WARNING, "metrihost",
                              "the run is still going; this is what it has recorded so far");
    else if (write_errno)
        recording_add_problem(recording, METRIHOST_LOSS, JOURNAL_SOURCE,
                              "it could not be written in full (%s); the trace ends early",
                              strerror(write_errno));
    else
        recording_add_problem(recording, METRIHOST_LOSS, JOURNAL_SOURCE,
                              "the recorder died; the trace ends at its last record");
    recording_add_fact(recording, recording->is_snapshot ? FACT_SNAPSHOT : FACT_RECOVERED, "1");
    AUTO_FREE char *latest = xasprintf("%" PRIu64, recording->latest);
    if (!facts_text(&recording->facts, FACT_STARTED))
        recording_add_fact(recording, FACT_STARTED, latest);
    if (!facts_text(&recording->facts, FACT_ENDED))
        recording_add_fact(recording, FACT_ENDED, latest);
}

static int sync_file(int folder_fd, const char *name)
{
    CLEANUP(files_close)
    int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && fsync(fd) < 0 && errno != EINVAL)
        return fail(errno, "%m");
    return conversion_advance(WORK_OF_A_FILE);
}

/* Its entries "." and ".." stand for the two folders. */
static int sync_locations(int folder_fd)
{
    int fd = openat(folder_fd, "traces", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return fail(errno, "%m");
    DIR *listing = must(fdopendir(fd));
    int error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(listing));)
        error = sync_file(fd, entry->d_name);
    closedir(listing);
    return error;
}

static int sync_archive(int folder_fd, size_t stream_count)
{
    enum { FILES_OF_A_STREAM = 2, MANY_STREAMS = 2000 };
    /* It also waits for what others have written, but is ten times as fast as so many fsyncs. */
    if (stream_count > MANY_STREAMS)
        return syncfs(folder_fd) < 0 ? fail(errno, "%m") : 0;
    conversion_enter(STAGE_SYNCING, stream_count * FILES_OF_A_STREAM * WORK_OF_A_FILE);
    int error = sync_locations(folder_fd);
    if (error || (error = sync_file(folder_fd, "traces.def")))
        return error;
    return sync_file(folder_fd, "traces.otf2");
}

/* Whether the folder is not ours. NFS may map our uid, so a new file shows which owner is us. */
static bool is_swapped(int folder_fd)
{
    if (files_are_private(folder_fd))
        return false;
    CLEANUP(files_close)
    int fd = openat(folder_fd, "probe", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct stat ours, folder;
    return fstat(fd, &ours) < 0 || fstat(folder_fd, &folder) < 0 || folder.st_uid != ours.st_uid;
}

/* OTF2 opens its files by name and follows links, so it gets a folder that is ours alone. */
static int write_in_private(int folder_fd, struct recording *recording)
{
    static const char name[] = ".unfinished";
    files_remove_at(folder_fd, name);
    if (mkdirat(folder_fd, name, 0700) < 0)
        return fail(errno, "%m");
    CLEANUP(files_close) int fd = openat(folder_fd, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int error = fd < 0 ? fail(errno, "%m") : 0;
    if (!error && is_swapped(fd))
        error = fail(EPERM, "another user is changing the run's folder");
    if (!error && !(error = archive_write(fd, recording)))
        error = otf2_write_move(fd, folder_fd);
    files_remove_at(folder_fd, name);
    return error;
}

static int read_recording(int journal_fd, struct recording *recording)
{
    int error = journal_read(journal_fd, recording);
    if (error || (error = shell_marks_add_callers(recording)))
        return error;
    explain_early_end(recording);
    return energy_total_add(recording);
}

static int convert(int folder_fd, int journal_fd, struct strings *losses)
{
    CLEANUP(recording_free) struct recording recording = recording_in(folder_fd);
    int error = read_recording(journal_fd, &recording);
    if (error || (error = otf2_write_remove(folder_fd)))
        return error;
    error = files_are_private(folder_fd) ? archive_write(folder_fd, &recording)
                                         : write_in_private(folder_fd, &recording);
    if (!error && recording.latest - recording.header.time > WORTH_A_SYNC_NS)
        error = sync_archive(folder_fd, recording.streams.count);
    if (error)
        return error;

    array_for_each (problem, &recording.problems)
        if (problem->severity == METRIHOST_LOSS)
            strings_format(losses, "%s: %s", problem->source, problem->text);
    if (unlinkat(folder_fd, JOURNAL_NAME, 0) < 0 && errno != ENOENT)
        return fail(errno, "cannot delete the journal: %m");
    return 0;
}

int finish_journal(int folder_fd, int journal_fd, struct strings *losses)
{
    conversion_begin();
    int error = convert(folder_fd, journal_fd, losses);
    conversion_end();
    return error;
}

int finish_snapshot(int folder_fd, int journal_fd)
{
    CLEANUP(recording_free) struct recording recording = recording_in(folder_fd);
    recording.is_snapshot = true;
    conversion_begin();
    int error = read_recording(journal_fd, &recording);
    if (!error)
        error = archive_write(folder_fd, &recording);
    conversion_end();
    return error;
}

int finish_abandoned(const char *folder)
{
    CLEANUP(files_close) int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return fail(errno, "%m; name the folder of a run");
    /* For writing, since NFS grants an exclusive lock only so. */
    CLEANUP(files_close) int fd = openat(folder_fd, JOURNAL_NAME, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return fail(errno, "cannot open its journal: %m");
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return fail(EBUSY, "it is still being recorded; wait for the run to end");
    CLEANUP(strings_free) struct strings losses = {0}; /* the report tells of them */
    return finish_journal(folder_fd, fd, &losses);
}
