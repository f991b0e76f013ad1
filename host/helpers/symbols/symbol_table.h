/* The functions of an ELF file, by address. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/memory.h"

struct elf_symbol {
    uint64_t address;
    uint64_t size;
    const char *name; /* in the Elf's memory */
    unsigned binding;
};

struct symbol_table {
    struct elf_symbol *items;
    size_t count;
};

/* Adds .symtab and .dynsym. `elf` may be NULL. */
void symbol_table_add(struct symbol_table *table, Elf *elf);
/* Call it after the last addition. Of the names for one address, it keeps the most familiar. */
void symbol_table_sort(struct symbol_table *table);
/* The last symbol at or before `address`, or NULL. */
const struct elf_symbol *symbol_table_before(const struct symbol_table *table, uint64_t address);
