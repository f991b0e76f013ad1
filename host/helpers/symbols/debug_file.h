/* What was stripped from an ELF file and kept elsewhere, on this machine. */
#pragma once

#include <gelf.h>

/* Opens a regular file for reading. Anything else, such as a FIFO, is not opened, and gives -1. */
int regular_file_open(const char *path, int flags);

/* The section of that name, or NULL. */
Elf_Scn *elf_section_named(Elf *elf, const char *name);

/* The separate debug file of `elf`, which is at `path`, by build ID or .gnu_debuglink; or NULL. */
Elf *debug_file_open(Elf *elf, const char *path);

/* MiniDebugInfo, the ELF file in .gnu_debugdata; or NULL. Free `*image` after elf_end. */
Elf *debug_file_unpack(Elf *elf, char **image);
