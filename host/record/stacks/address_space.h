/* Which module lies at which address of a process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct code_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;            /* in the file */
    struct code_module *module; /* NULL for code that is made at run time */
};

/* Sorted, and without overlaps. Zeroed, it is empty; free `items`. */
struct address_space {
    struct code_mapping *items;
    size_t count;
};

/* It replaces what was there: perf_event tells of no munmap, and so of no dlclose. */
void address_space_map(struct address_space *space, const struct code_mapping *mapping);
/* NULL if nothing is mapped there. */
const struct code_mapping *address_space_find(const struct address_space *space, uint64_t address);
