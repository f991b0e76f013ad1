/* Source files and lines, from DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <limits.h>

#include "base/memory.h"

struct unit_range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die unit;
};

struct line_table {
    Dwarf *dwarf; /* NULL if there is none */
    ARRAY(struct unit_range) ranges;
};

/* `elf` may be NULL, or have no DWARF. */
void line_table_open(struct line_table *table, Elf *elf);
void line_table_close(struct line_table *table);

/* The line of `address`, whose file is put into `file`; or 0. */
uint32_t line_table_find(const struct line_table *table, uint64_t address, char file[PATH_MAX]);
/* The same for the function that begins at `address`, and not for code that is inlined there. */
uint32_t line_table_find_entry(const struct line_table *table, uint64_t address,
                               char file[PATH_MAX]);
