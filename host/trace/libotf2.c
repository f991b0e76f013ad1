#include "trace/libotf2.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <setjmp.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "common/fail.h"

/* OTF2 reports an error again at each level; the first is the cause. */
static OTF2_ErrorCode first_error;
static int first_errno;
static jmp_buf *escape_point;

static OTF2_ErrorCode note_error(void *data, const char *file, uint64_t line, const char *function,
                                 OTF2_ErrorCode code, const char *format, va_list arguments)
{
    if (code <= OTF2_SUCCESS)
        return code; /* a warning */
    if (code == OTF2_ERROR_ENOMEM)
        out_of_memory(); /* having failed to copy a string, it would go on with NULL */
    if (first_error == OTF2_SUCCESS) {
        first_error = code;
        first_errno = code >= OTF2_ERROR_E2BIG && code <= OTF2_ERROR_EXDEV ? errno : 0;
        if (code == OTF2_ERROR_MEM_FAULT || code == OTF2_ERROR_MEM_ALLOC_FAILED)
            first_errno = ENOMEM;
    }
    if (escape_point)
        longjmp(*escape_point, 1);
    return code;
}

void otf2_error_reset(void)
{
    first_error = OTF2_SUCCESS;
    first_errno = 0;
    escape_point = NULL;
    OTF2_Error_RegisterCallback(note_error, NULL);
}

int otf2_error_check(void)
{
    if (first_errno)
        return fail(first_errno, "%m");
    return first_error ? fail(EIO, "%s", OTF2_Error_GetDescription(first_error)) : 0;
}

OTF2_Reader *otf2_open_again(const char *anchor)
{
    OTF2_Reader *reader = must(OTF2_Reader_Open(anchor));
    OTF2_Reader_SetSerialCollectiveCallbacks(reader);
    return reader;
}

OTF2_Reader *otf2_open(const char *anchor)
{
    /* After a damaged count of properties, OTF2 would take many seconds to tidy up. */
    jmp_buf escape;
    otf2_error_reset();
    if (setjmp(escape)) {
        escape_point = NULL;
        return NULL;
    }
    escape_point = &escape;
    OTF2_Reader *reader = otf2_open_again(anchor);
    otf2_error_reset();
    return reader;
}

int64_t otf2_read_definitions(OTF2_Reader *reader, OTF2_GlobalDefReaderCallbacks *callbacks,
                              void *context)
{
    OTF2_GlobalDefReader *definitions = OTF2_Reader_GetGlobalDefReader(reader);
    OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, context);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    uint64_t count = 0;
    OTF2_ErrorCode status = OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &count);
    OTF2_Reader_Close(reader);
    return status == OTF2_SUCCESS ? (int64_t)count : -1;
}

char *otf2_location_file(const char *anchor, OTF2_LocationRef location, const char *extension)
{
    int stem = (int)(strlen(anchor) - strlen(".otf2"));
    return xasprintf("%.*s/%" PRIu64 ".%s", stem, anchor, location, extension);
}

/* OTF2 does not notice a short read, and goes on through whatever its buffer held before. */
int64_t otf2_whole_size(int fd)
{
    static const unsigned char end_of_file[] = {2, 1};
    unsigned char end[sizeof end_of_file] = {0};
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0 ||
        (size >= OTF2_EMPTY_FILE_SIZE && pread(fd, end, sizeof end, size - (off_t)sizeof end) < 0))
        return -errno;
    return memcmp(end, end_of_file, sizeof end) == 0 ? size : 0;
}

/*
 * OTF2 calls this for an archive's id, and does not use the result. libc's version looks the host
 * name up in DNS, which takes seconds on a node that has none.
 */
__attribute__((visibility("default"))) long gethostid(void)
{
    return 1;
}

/*
 * OTF2 clears a whole chunk for each file, beside a buffer of 4 MiB. From the heap, the next file
 * gets the same pages, and no faults.
 */
static void keep_chunks_in_heap(void)
{
    enum { LARGEST_BLOCK = 5 << 20 };
    mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_BLOCK);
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

int otf2_write_foreign(const char *folder, uint64_t event_chunk_size,
                       uint64_t definition_chunk_size, otf2_filler *fill, void *context)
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
        escape_point = NULL;
        return otf2_error_check();
    }
    escape_point = &escape;

    keep_chunks_in_heap();
    OTF2_Archive *archive =
        must(OTF2_Archive_Open(folder, "traces", OTF2_FILEMODE_WRITE, event_chunk_size,
                               definition_chunk_size, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE));
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    int error = fill(archive, context);
    if (!error)
        OTF2_Archive_Close(archive);
    otf2_error_reset();
    return error;
}

struct own_content {
    otf2_filler *fill;
    void *context;
};

static int fill_as_ours(OTF2_Archive *archive, void *context)
{
    const struct own_content *content = context;
    OTF2_Archive_SetCreator(archive, "metrihost " METRIHOST_VERSION);
    OTF2_Archive_SetProperty(archive, "METRIHOST::FORMAT", "1", true);
    return content->fill(archive, content->context);
}

int otf2_write(const char *folder, size_t definition_room, otf2_filler *fill, void *context)
{
    return otf2_write_foreign(folder, OTF2_CHUNK_SIZE_MIN,
                              MAX(definition_room, OTF2_CHUNK_SIZE_MIN), fill_as_ours,
                              &(struct own_content){.fill = fill, .context = context});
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

bool otf2_write_link_definitions(int folder_fd, OTF2_LocationRef first, OTF2_LocationRef location)
{
    enum { LINKS_PER_FILE = 1000 }; /* file systems have a limit */
    OTF2_LocationRef model = location - (location - first) % LINKS_PER_FILE;
    AUTO_FREE char *from = xasprintf("traces/%" PRIu64 ".def", model);
    AUTO_FREE char *to = xasprintf("traces/%" PRIu64 ".def", location);
    return location != model && linkat(folder_fd, from, folder_fd, to, 0) == 0;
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

/* A definition must fit into one chunk. */
enum { LONGEST_TEXT = OTF2_CHUNK_SIZE_MIN - 1024 };

struct otf2_string {
    OTF2_StringRef ref;
    UT_hash_handle hh;
    char text[];
};

OTF2_StringRef otf2_strings_once(struct otf2_strings *strings, const char *text)
{
    OTF2_GlobalDefWriter_WriteString(strings->writer, strings->count, text);
    return strings->count++;
}

OTF2_StringRef otf2_strings_ref(struct otf2_strings *strings, const char *text)
{
    size_t length = text_cut_length(text, LONGEST_TEXT);

    struct otf2_string *string;
    HASH_FIND(hh, strings->table, text, length, string);
    if (string)
        return string->ref;
    string = xcalloc(1, sizeof *string + length + 1);
    memcpy(string->text, text, length);
    string->ref = otf2_strings_once(strings, string->text);
    HASH_ADD_KEYPTR(hh, strings->table, string->text, length, string);
    return string->ref;
}

void otf2_strings_free(struct otf2_strings *strings)
{
    HASH_FREE(strings->table, free);
}
