#include "helpers/symbols/symbol_table.h"

#include <stdlib.h>
#include <string.h>

static void add_section(struct symbol_table *table, Elf *elf, Elf_Data *data, size_t names)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *name = elf_strptr(elf, names, symbol.st_name);
        if (name && *name)
            *array_push(table) = (struct elf_symbol){.address = symbol.st_value,
                                                     .size = symbol.st_size,
                                                     .name = name,
                                                     .binding = GELF_ST_BIND(symbol.st_info)};
    }
}

void symbol_table_add(struct symbol_table *table, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            add_section(table, elf, elf_getdata(section, NULL), header.sh_link);
}

/* Lower for `read` than for `__libc_read`, and for `MPI_Send` than for `PMPI_Send`. */
static size_t obscurity(const struct elf_symbol *symbol)
{
    enum { STEP = 1 << 16 };
    size_t rank = (symbol->size == 0) * 2 + (symbol->binding == STB_LOCAL);
    return (rank * STEP + strspn(symbol->name, "_")) * STEP + strcspn(symbol->name, "@");
}

static int compare_symbols(const void *first, const void *second)
{
    const struct elf_symbol *a = first, *b = second;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    if (obscurity(a) != obscurity(b))
        return COMPARE(obscurity(a), obscurity(b));
    return strcmp(a->name, b->name);
}

void symbol_table_sort(struct symbol_table *table)
{
    if (!table->count)
        return;
    array_sort(table, compare_symbols);
    size_t kept = 1;
    for (size_t i = 1; i < table->count; i++)
        if (table->items[i].address != table->items[kept - 1].address)
            table->items[kept++] = table->items[i];
    table->count = kept;
}

const struct elf_symbol *symbol_table_before(const struct symbol_table *table, uint64_t address)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &table->items[low - 1] : NULL;
}
