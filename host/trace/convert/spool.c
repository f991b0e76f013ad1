#include "trace/convert/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/files.h"
#include "common/fail.h"
#include "trace/convert/finish.h"

/* The share for each lane keeps extents long when there are thousands of lanes. */
enum { BUDGET = 96 * 1024, BUDGET_PER_LANE = 2 * 1024 };
/* TMPDIR may be memory, and all ranks of a node use it at once. */
enum { MOST_LOCAL_BYTES = 64 * 1024 * 1024 };

struct spool spool_in(int folder_fd)
{
    return (struct spool){.local.fd = -1, .overflow.fd = -1, .folder_fd = folder_fd};
}

void spool_free(struct spool *spool)
{
    array_for_each (lane, &spool->lanes) {
        free((*lane)->spilled.items);
        free((*lane)->buffer);
        free(*lane);
    }
    free(spool->lanes.items);
    files_close(&spool->local.fd);
    files_close(&spool->overflow.fd);
}

struct lane *spool_new_lane(struct spool *spool, void *owner)
{
    struct lane *lane = xcalloc(1, sizeof *lane);
    lane->owner = owner;
    *array_push(&spool->lanes) = lane;
    return lane;
}

/* Returns 0 or a negative errno, and sets no message. */
static int append_lane(struct spool *spool, struct scratch_file *file, const char *folder,
                       struct lane *lane)
{
    if (file->fd < 0) {
        AUTO_FREE char *path = xasprintf("%s/metrihost-spool-XXXXXX", folder);
        file->fd = mkostemp(path, O_CLOEXEC);
        if (file->fd < 0)
            return -errno;
        unlink(path);
    }
    int error = files_write_all(file->fd, lane->buffer, lane->size);
    if (error)
        return error;
    *array_push(&lane->spilled) = (struct spool_extent){
        .is_local = file == &spool->local, .offset = file->size, .size = lane->size};
    file->size += lane->size;
    return 0;
}

static int spill_lane(struct spool *spool, struct lane *lane)
{
    if (!spool->local_has_failed && spool->local.size + lane->size <= MOST_LOCAL_BYTES) {
        if (append_lane(spool, &spool->local, files_temporary_folder(), lane) == 0)
            return 0;
        spool->local_has_failed = true;
    }
    AUTO_FREE char *folder = files_path_of(spool->folder_fd);
    int error = append_lane(spool, &spool->overflow, folder, lane);
    return error ? fail(-error, "%m") : 0;
}

static int spill(struct spool *spool)
{
    array_for_each (each, &spool->lanes) {
        struct lane *lane = *each;
        if (!lane->size)
            continue;
        int error = spill_lane(spool, lane);
        if (error)
            return error;
        free(lane->buffer);
        lane->buffer = NULL;
        lane->size = lane->capacity = 0;
    }
    spool->buffered = 0;
    return 0;
}

int spool_add(struct spool *spool, struct lane *lane, const struct record_timed *record)
{
    size_t size = record->header.size;
    if (lane->size + size > lane->capacity) {
        lane->capacity = 2 * (lane->size + size);
        lane->buffer = xreallocarray(lane->buffer, lane->capacity, 1);
    }
    memcpy(lane->buffer + lane->size, record, size);
    lane->size += size;
    lane->unordered |= record->time < lane->latest;
    lane->latest = MAX(lane->latest, record->time);
    spool->buffered += size;
    spool->record_count++;
    return spool->buffered > BUDGET + BUDGET_PER_LANE * spool->lanes.count ? spill(spool) : 0;
}

/* Holds one piece of a lane: an extent, or at last the buffer. An unordered lane is one piece. */
struct cursor {
    const struct lane *lane;
    size_t next_piece;
    char *bytes;
    size_t size;
    ARRAY(const struct record_timed *) records;
    size_t position;
};

static int append_piece(const struct spool *spool, struct cursor *cursor)
{
    const struct lane *lane = cursor->lane;
    size_t piece = cursor->next_piece++;
    bool spilled = piece < lane->spilled.count;
    size_t size = spilled ? lane->spilled.items[piece].size : lane->size;
    if (!size)
        return 0;
    cursor->bytes = xreallocarray(cursor->bytes, cursor->size + size, 1);
    char *end = cursor->bytes + cursor->size;
    cursor->size += size;
    if (!spilled) {
        memcpy(end, lane->buffer, size);
        return 0;
    }
    const struct spool_extent *extent = &lane->spilled.items[piece];
    int fd = extent->is_local ? spool->local.fd : spool->overflow.fd;
    if (pread(fd, end, size, (off_t)extent->offset) != (ssize_t)size)
        return fail(EIO, "cannot read the scratch file back");
    return 0;
}

static int by_time_then_address(const void *left, const void *right)
{
    const struct record_timed *a = *(const struct record_timed *const *)left;
    const struct record_timed *b = *(const struct record_timed *const *)right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a > b) - (a < b);
}

/* Leaves `position` at a record, unless the lane has no more. */
static int cursor_fill(const struct spool *spool, struct cursor *cursor)
{
    const struct lane *lane = cursor->lane;
    if (cursor->position < cursor->records.count || cursor->next_piece > lane->spilled.count)
        return 0;
    cursor->size = cursor->position = cursor->records.count = 0;
    do {
        int error = append_piece(spool, cursor);
        if (error)
            return error;
    } while (lane->unordered && cursor->next_piece <= lane->spilled.count);

    for (size_t offset = 0; offset < cursor->size;) {
        const struct record_timed *record = (const void *)(cursor->bytes + offset);
        *array_push(&cursor->records) = record;
        offset += record->header.size;
    }
    if (lane->unordered && cursor->records.count)
        qsort(cursor->records.items, cursor->records.count, sizeof *cursor->records.items,
              by_time_then_address);
    return 0;
}

static const struct record_timed *cursor_record(const struct cursor *cursor)
{
    return cursor->position < cursor->records.count ? cursor->records.items[cursor->position]
                                                    : NULL;
}

static int merge(struct spool *spool, struct cursor *cursors, size_t count, spool_visitor *visit,
                 void *context)
{
    for (;;) {
        struct cursor *earliest = NULL;
        const struct record_timed *next = NULL;
        for (struct cursor *cursor = cursors; cursor < cursors + count; cursor++) {
            int error = cursor_fill(spool, cursor);
            if (error)
                return error;
            const struct record_timed *record = cursor_record(cursor);
            if (record && (!next || record->time < next->time)) {
                earliest = cursor;
                next = record;
            }
        }
        if (!earliest)
            return 0;
        int error = visit(context, earliest->lane->owner, next);
        if (error || (error = conversion_advance(1)))
            return error;
        earliest->position++;
    }
}

int spool_replay(struct spool *spool, struct lane *const *lanes, size_t count, spool_visitor *visit,
                 void *context)
{
    AUTO_FREE struct cursor *cursors = xcalloc(count, sizeof *cursors);
    for (size_t i = 0; i < count; i++)
        cursors[i].lane = lanes[i];
    int error = merge(spool, cursors, count, visit, context);
    for (size_t i = 0; i < count; i++) {
        free(cursors[i].bytes);
        free(cursors[i].records.items);
    }
    return error;
}
