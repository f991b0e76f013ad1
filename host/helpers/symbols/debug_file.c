#include "helpers/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum { LONGEST_BUILD_ID = 64, LARGEST_UNPACKED = 256 << 20 };

int regular_file_open(const char *path, int flags)
{
    int place = open(path, O_PATH | O_CLOEXEC | flags);
    if (place < 0)
        return -1;
    struct stat status;
    AUTO_FREE char *same = xasprintf("/proc/self/fd/%d", place);
    bool is_regular = fstat(place, &status) == 0 && S_ISREG(status.st_mode);
    int fd = is_regular ? open(same, O_RDONLY | O_CLOEXEC) : -1;
    close(place);
    return fd;
}

Elf_Scn *elf_section_named(Elf *elf, const char *name)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

/* A debug file of another build would give wrong names. */
static bool belongs_to(Elf *debug, Elf *elf)
{
    const void *id, *debug_id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size > 0)
        return dwelf_elf_gnu_build_id(debug, &debug_id) == size &&
               memcmp(id, debug_id, (size_t)size) == 0;
    GElf_Word checksum;
    size_t length;
    const char *bytes = elf_rawfile(debug, &length);
    return bytes && dwelf_elf_gnu_debuglink(elf, &checksum) &&
           lzma_crc32((const uint8_t *)bytes, length, 0) == checksum;
}

/* Takes `path` over. */
static Elf *open_candidate(Elf *elf, char *path)
{
    int fd = regular_file_open(path, 0);
    free(path);
    if (fd < 0)
        return NULL;
    Elf *debug = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (debug && (elf_cntl(debug, ELF_C_FDREAD) != 0 || !belongs_to(debug, elf))) {
        elf_end(debug);
        debug = NULL;
    }
    close(fd);
    return debug;
}

static Elf *open_by_build_id(Elf *elf)
{
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size < 2 || size > LONGEST_BUILD_ID)
        return NULL;
    char hex[2 * LONGEST_BUILD_ID + 1];
    for (ssize_t i = 0; i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
    return open_candidate(elf, xasprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

/* In the places where gdb looks. */
Elf *debug_file_open(Elf *elf, const char *path)
{
    Elf *debug = open_by_build_id(elf);
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);
    if (debug || !link || strchr(link, '/'))
        return debug;
    AUTO_FREE char *folder = xstrndup(path, (size_t)(basename(path) - path));
    if (strcmp(link, basename(path)) != 0)
        debug = open_candidate(elf, xasprintf("%s%s", folder, link));
    if (!debug)
        debug = open_candidate(elf, xasprintf("%s.debug/%s", folder, link));
    if (!debug)
        debug = open_candidate(elf, xasprintf(DEBUG_FOLDER "%s%s", folder, link));
    return debug;
}

Elf *debug_file_unpack(Elf *elf, char **image)
{
    Elf_Data *packed = elf_rawdata(elf_section_named(elf, ".gnu_debugdata"), NULL);
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || !packed->d_buf || lzma_stream_decoder(&stream, LARGEST_UNPACKED, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    lzma_ret result = LZMA_OK;
    for (size_t size = 1 << 16; result == LZMA_OK && size <= LARGEST_UNPACKED; size *= 2) {
        *image = xreallocarray(*image, size, 1);
        stream.next_out = (uint8_t *)*image + stream.total_out;
        stream.avail_out = size - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    size_t size = stream.total_out;
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? elf_memory(*image, size) : NULL;
}
