#include "helpers/symbols/line_table.h"

#include <dwarf.h>
#include <stdlib.h>

static int compare_starts(const void *first, const void *second)
{
    const struct unit_range *a = first, *b = second;
    return COMPARE(a->start, b->start);
}

static int compare_with_range(const void *key, const void *item)
{
    const uint64_t *address = key;
    const struct unit_range *range = item;
    return (*address >= range->end) - (*address < range->start);
}

/* dwarf_addrdie would need .debug_aranges, which clang leaves out. */
void line_table_open(struct line_table *table, Elf *elf)
{
    table->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(table->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;)
            if (start && start < end) /* code that the linker dropped begins at 0 */
                *array_push(&table->ranges) =
                    (struct unit_range){.start = start, .end = end, .unit = unit};
    }
    array_sort(&table->ranges, compare_starts);
}

void line_table_close(struct line_table *table)
{
    dwarf_end(table->dwarf);
    free(table->ranges.items);
    *table = (struct line_table){0};
}

static Dwarf_Die *unit_of(const struct line_table *table, uint64_t address)
{
    if (!table->ranges.count)
        return NULL;
    struct unit_range *range = bsearch(&address, table->ranges.items, table->ranges.count,
                                       sizeof *range, compare_with_range);
    return range ? &range->unit : NULL;
}

static uint32_t read_row(Dwarf_Die *unit, Dwarf_Line *row, char file[PATH_MAX])
{
    int number;
    const char *name = dwarf_linesrc(row, NULL, NULL);
    if (!name || dwarf_lineno(row, &number) != 0)
        return 0;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (*name != '/' && folder && *folder == '/')
        snprintf(file, PATH_MAX, "%s/%s", folder, name);
    else
        snprintf(file, PATH_MAX, "%s", name);
    return (uint32_t)number;
}

uint32_t line_table_find(const struct line_table *table, uint64_t address, char file[PATH_MAX])
{
    Dwarf_Die *unit = unit_of(table, address);
    return unit ? read_row(unit, dwarf_getsrc_die(unit, address), file) : 0;
}

static uint64_t address_of_row(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

/* Of several rows for one address, the function's own is the first. */
uint32_t line_table_find_entry(const struct line_table *table, uint64_t address,
                               char file[PATH_MAX])
{
    Dwarf_Die *unit = unit_of(table, address);
    Dwarf_Lines *rows;
    size_t count;
    if (!unit || dwarf_getsrclines(unit, &rows, &count) != 0)
        return 0;
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (address_of_row(rows, middle) < address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && address_of_row(rows, low) == address; low++) {
        bool is_end;
        Dwarf_Line *row = dwarf_onesrcline(rows, low);
        if (dwarf_lineendsequence(row, &is_end) == 0 && !is_end)
            return read_row(unit, row, file);
    }
    return line_table_find(table, address, file);
}
