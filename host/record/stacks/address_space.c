#include "record/stacks/address_space.h"

#include <string.h>

#include "base/memory.h"

void address_space_map(struct address_space *space, const struct code_mapping *mapping)
{
    size_t first = array_count_up_to(space, end, mapping->start), after = first;
    while (after < space->count && space->items[after].start < mapping->end)
        after++;

    struct code_mapping pieces[3];
    size_t count = 0;
    if (first < after && space->items[first].start < mapping->start) {
        pieces[count] = space->items[first];
        pieces[count++].end = mapping->start;
    }
    pieces[count++] = *mapping;
    if (first < after && space->items[after - 1].end > mapping->end) {
        struct code_mapping rest = space->items[after - 1];
        rest.offset += mapping->end - rest.start;
        rest.start = mapping->end;
        pieces[count++] = rest;
    }

    size_t following = space->count - after;
    space->count = first + count + following;
    if (first + count > after)
        space->items = xreallocarray(space->items, space->count, sizeof *pieces);
    memmove(space->items + first + count, space->items + after, following * sizeof *pieces);
    memcpy(space->items + first, pieces, count * sizeof *pieces);
}

const struct code_mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t index = array_count_up_to(space, end, address);
    if (index == space->count || space->items[index].start > address)
        return NULL;
    return &space->items[index];
}
