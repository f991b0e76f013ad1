/* Looks for markers among the names of a program's dynamic symbols: its section .dynstr. */
#include <link.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/macros.h"
#include "record/session.h"

/* It is only for a hint, so it must be quick. Linkers put the section among the first. */
enum { MOST_SECTIONS = 32, MOST_BYTES = 256 * 1024 };

/* OpenMP is last, as a program that has other markers too means those. */
static const struct {
    const char *symbol, *tool;
} signs[] = {
    {"likwid_markerStartRegion", "LIKWID's markers"},
    {"likwid_markerstartregion_", "LIKWID's markers"},
    {"PAPI_hl_region_begin", "PAPI's high-level API"},
    {"papif_hl_region_begin", "PAPI's high-level API"},
    {"GPTLstart", "GPTL"},
    {"gptlstart_", "GPTL"},
    {"cali_begin_", "Caliper"},
    {"nvtxRange", "NVTX"},
    {"nvtxDomainRange", "NVTX"},
    {"_ZN6Kokkos10initialize", "Kokkos"},
    {"__kmpc_fork_call", "OpenMP"},
};

static const char *search(int fd, const ElfW(Shdr) * strings)
{
    size_t size = MIN(strings->sh_size, MOST_BYTES);
    AUTO_FREE char *names = xcalloc(size + 1, 1);
    ssize_t length = pread(fd, names, size, (off_t)strings->sh_offset);
    for (size_t i = 0; length > 0 && i < COUNT_OF(signs); i++)
        if (memmem(names, (size_t)length, signs[i].symbol, strlen(signs[i].symbol)))
            return signs[i].tool;
    return NULL;
}

const char *markers_imported_by(int fd)
{
    ElfW(Ehdr) header;
    ElfW(Shdr) sections[MOST_SECTIONS];
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_shentsize != sizeof *sections)
        return NULL;
    ssize_t size = pread(fd, sections, MIN(header.e_shnum, MOST_SECTIONS) * sizeof *sections,
                         (off_t)header.e_shoff);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *sections; i++)
        if (sections[i].sh_type == SHT_STRTAB && sections[i].sh_flags & SHF_ALLOC)
            return search(fd, &sections[i]);
    return NULL;
}
