/*
 * Makes one archive of a job's runs. Event files are taken as they are: each location gets mapping
 * tables for the unified definitions, and a clock offset. No file of an archive is ever changed, so
 * a hard link does for a copy, and takes neither room nor an inode.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "common/clock.h"
#include "common/fail.h"
#include "job/unify.h"
#include "model/facts.h"
#include "trace/libotf2.h"
#include "trace/read/reader_files.h"

/* A mapping table must fit into one chunk. */
enum { MAPPED_ID_SIZE = 5, MOST_MAPPED_IDS = 3000000, CHUNK_OVERHEAD = 1024 };

struct merger {
    const struct stored_job *job;
    const char *folder;
    int folder_fd;
    struct trace_progress progress;
    struct unifier unifier;
};

int merge_copy_file(const char *from, const char *to, uint64_t size)
{
    CLEANUP(files_close) int source = open(from, O_RDONLY | O_CLOEXEC);
    CLEANUP(files_close) int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    while (size > 0) {
        ssize_t copied = source < 0 || copy < 0 ? -1 : sendfile(copy, source, NULL, size);
        if (copied <= 0)
            return fail(copied ? errno : EIO, "cannot copy %s: %m", from);
        size -= (uint64_t)copied;
    }
    int closing = copy; /* NFS tells of a full disk only now */
    copy = -1;
    return close(closing) < 0 ? fail(errno, "cannot copy %s: %m", from) : 0;
}

static int copy_events(const struct merger *merger, const struct job_run *run, size_t own_id,
                       uint32_t id)
{
    AUTO_FREE char *from = otf2_location_file(run->anchor, own_id, "evt");
    AUTO_FREE char *local = otf2_location_file(run->anchor, own_id, "def");
    struct stat status;
    if (stat(local, &status) == 0 && status.st_size > OTF2_EMPTY_FILE_SIZE)
        return fail(
            ENOTSUP,
            "%s has local definitions, which merge cannot carry over; read the job unmerged",
            local);
    AUTO_FREE char *to = xasprintf("%s/traces/%" PRIu32 ".evt", merger->folder, id);
    uint64_t size = 0;
    int error = reader_check_file(run->anchor, from, &size);
    if (error || linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0)
        return error;
    return merge_copy_file(from, to, size);
}

/* They are the same for all locations of a run. */
static int write_local_definitions(const struct merger *merger, OTF2_Archive *archive, uint32_t id)
{
    const struct unifier *unifier = &merger->unifier;
    if (otf2_write_link_definitions(merger->folder_fd, unifier->maps[UNIFY_Location].items[0], id))
        return 0;
    const struct job_run *run = unifier->run;
    OTF2_DefWriter *writer = OTF2_Archive_GetDefWriter(archive, otf2_write_file_id(id));
    unify_write_mappings(unifier, writer);
    /* OTF2 draws a line through offsets, and ignores a single one. */
    OTF2_DefWriter_WriteClockOffset(writer, run->span_start, run->shift, 0);
    OTF2_DefWriter_WriteClockOffset(writer, run->span_end + 1, run->shift, 0);
    OTF2_Archive_CloseDefWriter(archive, writer);
    return otf2_write_name_file(merger->folder_fd, id, "def");
}

static void report_progress(const struct merger *merger, const struct job_run *run,
                            double share_of_run)
{
    double runs = (double)(run - merger->job->runs.items) + share_of_run;
    if (merger->progress.report)
        merger->progress.report(merger->progress.context, runs / (double)merger->job->runs.count);
}

static int add_run(struct merger *merger, OTF2_Archive *archive, const struct job_run *run)
{
    struct unifier *unifier = &merger->unifier;
    int error = unify_run(unifier, run);
    if (error)
        return error;
    if (unifier->record_strings > MOST_MAPPED_IDS)
        return fail(E2BIG,
                    "%s has over %d different texts in its attributes; read the job unmerged",
                    run->anchor, MOST_MAPPED_IDS);
    AUTO_FREE char *offset = xasprintf("%" PRId64, run->shift);
    unify_add_fact(unifier, FACT_JOB_CLOCK_OFFSET_NS, offset);
    if (merger->job->alignment && run == merger->job->runs.items)
        unify_add_fact(unifier, FACT_JOB_ALIGNMENT, merger->job->alignment);
    if (merger->job->missing && run == merger->job->runs.items)
        unify_add_fact(unifier, FACT_JOB_MISSING, merger->job->missing);

    for (size_t i = 0; !error && i < unifier->maps[UNIFY_Location].count; i++) {
        uint32_t id = unifier->maps[UNIFY_Location].items[i];
        error = write_local_definitions(merger, archive, id);
        if (!error)
            error = copy_events(merger, run, i, id);
        report_progress(merger, run, (double)i / (double)unifier->maps[UNIFY_Location].count);
    }
    return error;
}

static int fill(OTF2_Archive *archive, void *context)
{
    struct merger *merger = context;
    const struct stored_job *job = merger->job;
    OTF2_GlobalDefWriter *writer = OTF2_Archive_GetGlobalDefWriter(archive);
    merger->unifier.strings.writer = writer;
    OTF2_GlobalDefWriter_WriteClockProperties(writer, NS_PER_S, job->span_start,
                                              job->span_end - job->span_start,
                                              job->span_start + (uint64_t)job->wall_offset);
    OTF2_Archive_OpenDefFiles(archive);
    for (size_t i = 0; i < job->runs.count; i++) {
        int error = add_run(merger, archive, &job->runs.items[i]);
        if (error)
            return error;
    }
    OTF2_Archive_CloseDefFiles(archive);
    OTF2_Archive_CloseGlobalDefWriter(archive, writer);
    return 0;
}

int merge_write(const struct stored_job *job, const char *folder, struct trace_progress progress)
{
    CLEANUP(files_close) int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return fail(errno, "%m");
    struct merger merger = {
        .job = job, .folder = folder, .folder_fd = folder_fd, .progress = progress};
    size_t room = MIN(job->most_definitions, MOST_MAPPED_IDS) * MAPPED_ID_SIZE + CHUNK_OVERHEAD;
    int error = otf2_write(folder, room, fill, &merger);
    unifier_free(&merger.unifier);
    return error;
}
