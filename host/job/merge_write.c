#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/files.h"
#include "common/clock.h"
#include "common/fail.h"
#include "job/merge.h"
#include "job/unify.h"
#include "model/facts.h"
#include "trace/libotf2.h"
#include "trace/read/reader_files.h"

/* A mapping table must fit into one chunk. */
enum { MAPPED_ID_SIZE = 5, MOST_MAPPED_IDS = 3000000, CHUNK_OVERHEAD = 1024 };

struct merger {
    const struct merge_plan *plan;
    const char *folder;
    int folder_fd;
    struct trace_progress progress;
    struct unifier unifier;
};

static int copy_events(const struct merger *merger, const struct merge_part *part, size_t own_id,
                       uint32_t id)
{
    int stem = (int)(strlen(part->anchor) - strlen(".otf2"));
    AUTO_FREE char *from = xasprintf("%.*s/%zu.evt", stem, part->anchor, own_id);
    AUTO_FREE char *to = xasprintf("%s/traces/%" PRIu32 ".evt", merger->folder, id);
    uint64_t size = 0;
    int error = reader_check_file(part->anchor, from, &size);
    if (error)
        return error;
    if (merger->plan->links_records) {
        AUTO_FREE char *whole = realpath(from, NULL);
        return whole && symlink(whole, to) == 0 ? 0 : fail(errno, "cannot link to %s: %m", from);
    }

    CLEANUP(files_close) int source = open(from, O_RDONLY | O_CLOEXEC);
    CLEANUP(files_close) int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    while (size > 0) {
        ssize_t copied = source < 0 || copy < 0 ? -1 : sendfile(copy, source, NULL, size);
        if (copied <= 0)
            return fail(copied ? errno : EIO, "cannot copy %s: %m", from);
        size -= (uint64_t)copied;
    }
    return 0;
}

static void write_map(OTF2_DefWriter *writer, const struct unifier *unifier, enum unify_kind kind,
                      OTF2_MappingType type)
{
    size_t count = kind == UNIFY_STRING ? unifier->record_strings : unifier->maps[kind].count;
    OTF2_IdMap *map =
        count ? OTF2_IdMap_CreateFromUint32Array(count, unifier->maps[kind].items, true) : NULL;
    if (!map)
        return; /* no id changes */
    OTF2_DefWriter_WriteMappingTable(writer, type, map);
    OTF2_IdMap_Free(map);
}

static void write_local_definitions(OTF2_Archive *archive, const struct unifier *unifier,
                                    uint32_t id)
{
    const struct merge_part *part = unifier->part;
    OTF2_DefWriter *writer = OTF2_Archive_GetDefWriter(archive, otf2_write_file_id(id));
    write_map(writer, unifier, UNIFY_METRIC, OTF2_MAPPING_METRIC);
    write_map(writer, unifier, UNIFY_ATTRIBUTE, OTF2_MAPPING_ATTRIBUTE);
    write_map(writer, unifier, UNIFY_REGION, OTF2_MAPPING_REGION);
    write_map(writer, unifier, UNIFY_STRING, OTF2_MAPPING_STRING);
    /* OTF2 draws a line through offsets, and ignores a single one. */
    OTF2_DefWriter_WriteClockOffset(writer, part->start, part->clock_offset, 0);
    OTF2_DefWriter_WriteClockOffset(writer, part->end + 1, part->clock_offset, 0);
    OTF2_Archive_CloseDefWriter(archive, writer);
}

static void report_progress(const struct merger *merger, const struct merge_part *part,
                            double share_of_part)
{
    double parts = (double)(part - merger->plan->parts.items) + share_of_part;
    if (merger->progress.report)
        merger->progress.report(merger->progress.context,
                                parts / (double)merger->plan->parts.count);
}

static int add_part(struct merger *merger, OTF2_Archive *archive, const struct merge_part *part)
{
    struct unifier *unifier = &merger->unifier;
    int error = unify_part(unifier, part);
    if (error)
        return error;
    if (unifier->record_strings > MOST_MAPPED_IDS)
        return fail(E2BIG,
                    "%s has over %d different texts in its attributes; read the job unmerged",
                    part->anchor, MOST_MAPPED_IDS);
    AUTO_FREE char *offset = xasprintf("%" PRId64, part->clock_offset);
    unify_add_fact(unifier, FACT_JOB_CLOCK_OFFSET_NS, offset);
    if (merger->plan->alignment && part == merger->plan->parts.items)
        unify_add_fact(unifier, FACT_JOB_ALIGNMENT, merger->plan->alignment);
    if (merger->plan->missing && part == merger->plan->parts.items)
        unify_add_fact(unifier, FACT_JOB_MISSING, merger->plan->missing);

    for (size_t i = 0; !error && i < unifier->maps[UNIFY_LOCATION].count; i++) {
        uint32_t id = unifier->maps[UNIFY_LOCATION].items[i];
        write_local_definitions(archive, unifier, id);
        error = otf2_write_name_file(merger->folder_fd, id, "def");
        if (!error)
            error = copy_events(merger, part, i, id);
        report_progress(merger, part, (double)i / (double)unifier->maps[UNIFY_LOCATION].count);
    }
    return error;
}

static int fill(OTF2_Archive *archive, void *context)
{
    struct merger *merger = context;
    const struct merge_plan *plan = merger->plan;
    OTF2_GlobalDefWriter *writer = OTF2_Archive_GetGlobalDefWriter(archive);
    merger->unifier.strings.writer = writer;
    OTF2_GlobalDefWriter_WriteClockProperties(writer, NS_PER_S, plan->start,
                                              plan->end - plan->start, plan->wall_start);
    OTF2_Archive_OpenDefFiles(archive);
    for (size_t i = 0; i < plan->parts.count; i++) {
        int error = add_part(merger, archive, &plan->parts.items[i]);
        if (error)
            return error;
    }
    OTF2_Archive_CloseDefFiles(archive);
    OTF2_Archive_CloseGlobalDefWriter(archive, writer);
    return 0;
}

int merge_write(const struct merge_plan *plan, const char *folder, struct trace_progress progress)
{
    CLEANUP(files_close) int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return fail(errno, "%m");
    struct merger merger = {
        .plan = plan, .folder = folder, .folder_fd = folder_fd, .progress = progress};
    size_t room = MIN(plan->most_definitions, MOST_MAPPED_IDS) * MAPPED_ID_SIZE + CHUNK_OVERHEAD;
    int error = otf2_write(folder, room, fill, &merger);
    unifier_free(&merger.unifier);
    return error;
}
