/* What was stripped from an ELF file and kept elsewhere, on this machine. */
#pragma once

#include <gelf.h>

/* Opens `path` for reading if it is a regular file; otherwise -1. A FIFO or device is not opened.
 */
int regular_file_open(const char *path, int flags);

/* The section of that name, or NULL. */
Elf_Scn *elf_section_named(Elf *elf, const char *name);

/* The separate debug file of `elf`, which is at `path`, by build ID or .gnu_debuglink; or NULL. */
Elf *debug_file_open(Elf *elf, const char *path);

/* MiniDebugInfo, the ELF file in .gnu_debugdata; or NULL. Free `*image` after elf_end. */
Elf *debug_file_unpack(Elf *elf, char **image);
