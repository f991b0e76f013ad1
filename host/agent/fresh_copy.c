#include "agent/fresh_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"

#define FOLDER "/proc/self/fd/./"

struct image {
    char *bytes;
    size_t size;
};

/* NULL unless all of it lies in the file. */
static void *part_of(const struct image *image, size_t offset, size_t size)
{
    return offset <= image->size && size <= image->size - offset ? image->bytes + offset : NULL;
}

/* The loader binds every copy's C++ template statics to the first copy's, unless they are weak. */
static void weaken_unique_symbols(const struct image *image)
{
    const ElfW(Ehdr) *header = (const void *)image->bytes;
    const ElfW(Shdr) *sections =
        part_of(image, header->e_shoff, header->e_shnum * sizeof *sections);
    for (size_t i = 0; sections && i < header->e_shnum; i++) {
        ElfW(Sym) *symbols = part_of(image, sections[i].sh_offset, sections[i].sh_size);
        if (sections[i].sh_type != SHT_DYNSYM || !symbols)
            continue;
        for (size_t k = 0; k < sections[i].sh_size / sizeof *symbols; k++)
            if (ELF64_ST_BIND(symbols[k].st_info) == STB_GNU_UNIQUE)
                symbols[k].st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbols[k].st_info));
    }
}

/* Without debugging information, which is most of a typical file. */
static size_t loaded_size(const struct image *image)
{
    const ElfW(Ehdr) *header = (const void *)image->bytes;
    const ElfW(Phdr) *segments =
        part_of(image, header->e_phoff, header->e_phnum * sizeof *segments);
    size_t size = sizeof *header;
    for (size_t i = 0; segments && i < header->e_phnum; i++)
        size = MAX(size, segments[i].p_offset + segments[i].p_filesz);
    return MIN(size, image->size);
}

/* A private mapping, to be changed. */
static bool map_library(const char *library, struct image *image)
{
    int fd = open(library, O_RDONLY | O_CLOEXEC);
    struct stat status;
    image->bytes = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &status) == 0 && (image->size = (size_t)status.st_size) > 0)
        image->bytes = mmap(NULL, image->size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    if (fd >= 0)
        close(fd);
    return image->bytes != MAP_FAILED;
}

static int write_copy(const struct image *image)
{
    size_t size = loaded_size(image);
    struct rlimit limit; /* past it, the write would kill the program with SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return -EFBIG;
    int fd = memfd_create("metrihost-plugin", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (write(fd, image->bytes, size) == (ssize_t)size)
        return fd;
    close(fd);
    return -ENOMEM;
}

int fresh_copy_make(struct fresh_copy *copy, const char *library)
{
    /* The loader knows a library by its path too, so each copy gets one more slash. */
    static size_t copies;
    enum { ROOM_FOR_NUMBER = 12 };
    if (sizeof FOLDER + ++copies + ROOM_FOR_NUMBER > sizeof copy->path)
        return fail(ELOOP, "forks without exec are nested too deeply");
    if (_r_debug.r_state != RT_CONSISTENT)
        return fail(EBUSY, "the process was forked while another thread was loading a library");
    struct image image;
    if (!map_library(library, &image))
        return fail(errno, "cannot read %s again after fork: %m", library);
    weaken_unique_symbols(&image);
    copy->fd = write_copy(&image);
    munmap(image.bytes, image.size);
    if (copy->fd < 0)
        return fail(-copy->fd, "cannot copy %s after fork: %m", library);
    char *slashes = memset(stpcpy(copy->path, FOLDER), '/', copies);
    snprintf(slashes + copies, ROOM_FOR_NUMBER, "%d", copy->fd);
    return 0;
}

bool fresh_copy_is_one(const char *path)
{
    return strncmp(path, FOLDER, strlen(FOLDER)) == 0;
}
