#include "trace/otf2/otf2_write.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"
#include "trace/otf2/otf2_error.h"

/*
 * OTF2 calls this for an archive's id, and does not use the result. libc's version looks the host
 * name up in DNS, which takes seconds on a node that has none.
 */
__attribute__((visibility("default"))) long gethostid(void)
{
    return 1;
}

/* A second chunk is refused, which makes OTF2 flush the first. */
static void *allocate_chunk(void *data, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                            uint64_t size)
{
    if (*chunk)
        return NULL;
    *chunk = must(malloc(size));
    return *chunk;
}

static void free_chunk(void *data, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                       bool final)
{
    free(*chunk);
    *chunk = NULL;
}

static OTF2_FlushType always_flush(void *data, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    return OTF2_FLUSH;
}

int otf2_write(const char *folder, size_t definition_room,
               int (*fill)(OTF2_Archive *archive, void *context), void *context)
{
    static const OTF2_FlushCallbacks flushing = {.otf2_pre_flush = always_flush};
    static const OTF2_MemoryCallbacks memory = {allocate_chunk, free_chunk};

    /*
     * After a failed write OTF2 3.0 uses a buffer that it has freed, or reports success. So the
     * first error abandons the archive where it stands.
     */
    jmp_buf escape;
    otf2_error_reset();
    if (setjmp(escape)) {
        int error = otf2_error_check(OTF2_SUCCESS);
        otf2_error_reset();
        return error;
    }
    otf2_error_escape_to(&escape);

    OTF2_Archive *archive = must(OTF2_Archive_Open(
        folder, "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
        MAX(definition_room, OTF2_CHUNK_SIZE_MIN), OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE));
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_SetCreator(archive, "metrihost " METRIHOST_VERSION);
    OTF2_Archive_SetProperty(archive, "METRIHOST::FORMAT", "1", true);
    int error = fill(archive, context);
    if (!error)
        OTF2_Archive_Close(archive);
    otf2_error_reset();
    return error;
}

enum { OWN_FILE_IDS = 256 };
#define SHARED_FILE_ID UINT64_C(0xFFFFFFFF)

OTF2_LocationRef otf2_write_file_id(OTF2_LocationRef location)
{
    return location < OWN_FILE_IDS ? location : SHARED_FILE_ID;
}

int otf2_write_name_file(int folder_fd, OTF2_LocationRef location, const char *extension)
{
    if (location < OWN_FILE_IDS)
        return 0;
    AUTO_FREE char *from = xasprintf("traces/%" PRIu64 ".%s", SHARED_FILE_ID, extension);
    AUTO_FREE char *to = xasprintf("traces/%" PRIu64 ".%s", location, extension);
    return renameat(folder_fd, from, folder_fd, to) < 0 ? fail(errno, "%m") : 0;
}

/* The anchor first: while it is there, so are the others. */
static const char *const parts[] = {"traces.otf2", "traces.def", "traces"};

int otf2_write_move(int from_fd, int to_fd)
{
    for (size_t i = COUNT_OF(parts); i-- > 0;)
        if (renameat(from_fd, parts[i], to_fd, parts[i]) < 0)
            return fail(errno, "cannot put %s in its place: %m", parts[i]);
    return 0;
}

int otf2_write_remove(int folder_fd)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        int error = files_remove_at(folder_fd, parts[i]);
        if (error)
            return fail(-error, "cannot remove %s: %m", parts[i]);
    }
    return 0;
}
