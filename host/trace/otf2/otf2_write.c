#include "trace/otf2/otf2_write.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/files.h"
#include "base/memory.h"
#include "trace/otf2/otf2_error.h"

/*
 * OTF2 calls this for an archive's id, and does not use the result. libc's version looks the host
 * name up in DNS, which takes seconds on a node that has none.
 */
__attribute__((visibility("default"))) long gethostid(void)
{
    return 1;
}

/* OTF2 fills the whole of a chunk at every close, so a reused one saves 64 page faults a file. */
static void *spare_chunk;

void otf2_write_warm_up(void)
{
    /* Once freed, the pages serve a reader too, whose small allocations come before its chunk. */
    enum { SIZE = OTF2_CHUNK_SIZE_MIN + 64 * 1024 };
    spare_chunk = memset(must(malloc(SIZE)), 1, SIZE);
}

/* A second chunk is refused, which makes OTF2 flush the first. */
static void *allocate_chunk(void *data, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                            uint64_t size)
{
    if (*chunk)
        return NULL;
    *chunk =
        malloc_usable_size(spare_chunk) >= size ? spare_chunk : xreallocarray(spare_chunk, size, 1);
    spare_chunk = NULL;
    return *chunk;
}

static void free_chunk(void *data, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                       bool final)
{
    if (spare_chunk)
        free(*chunk);
    else
        spare_chunk = *chunk;
    *chunk = NULL;
}

static _Thread_local bool is_writing;

bool otf2_write_can_spare(size_t size)
{
    enum { FILE_BUFFER_SIZE = 4 * 1024 * 1024 };
    return size == FILE_BUFFER_SIZE && is_writing;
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
        is_writing = false;
        return error;
    }
    otf2_error_escape_to(&escape);
    is_writing = true;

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
    is_writing = false;
    free(spare_chunk);
    spare_chunk = NULL;
    return error;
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
