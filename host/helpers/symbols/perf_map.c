#include "helpers/symbols/perf_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "helpers/symbols/cfi.h"

enum { TRAMPOLINE_SIZE = 11, ENDBR_SIZE = 4 };

static void add_line(struct perf_map *map, const char *line)
{
    char *after_start, *after_size;
    uint64_t start = strtoull(line, &after_start, 16);
    uint64_t size = strtoull(after_start, &after_size, 16);
    if (!size || *after_size != ' ')
        return;
    const char *name = after_size + 1;
    *array_push(&map->entries) = (struct perf_map_entry){
        .start = start, .size = size, .name = xstrndup(name, strcspn(name, "\n"))};
}

void perf_map_read(struct perf_map *map, FILE *file)
{
    if (fseeko(file, map->bytes_read, SEEK_SET) != 0)
        return;
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0 && line[size - 1] == '\n';) {
        map->bytes_read += size;
        add_line(map, line);
    }
}

void perf_map_free(struct perf_map *map)
{
    array_for_each (entry, &map->entries)
        free(entry->name);
    free(map->entries.items);
    *map = (struct perf_map){0};
}

/* CPython 3.12's trampoline for x86-64 pushes no frame pointer: sub, call, add, ret. */
static bool is_frameless_trampoline(const struct perf_map_entry *entry)
{
    return text_starts_with(entry->name, "py::") &&
           (entry->size == TRAMPOLINE_SIZE || entry->size == ENDBR_SIZE + TRAMPOLINE_SIZE);
}

void perf_map_answer(const struct perf_map *map, uint64_t address, struct symbols_answer *answer)
{
    cfi_rule_of_frame_pointer(&answer->rule);
    answer->is_unnamed = true;
    answer->lacks_perf_map = !map->entries.count;
    /* Addresses are used again, so the last line holds. */
    for (size_t i = map->entries.count; i-- > 0;) {
        const struct perf_map_entry *entry = &map->entries.items[i];
        uint64_t offset = address - entry->start;
        if (offset >= entry->size)
            continue;
        answer->is_unnamed = false;
        snprintf(answer->name, sizeof answer->name, "%s", entry->name);
        if (is_frameless_trampoline(entry)) {
            bool is_at_an_end =
                offset + TRAMPOLINE_SIZE <= entry->size || offset + 1 == entry->size;
            cfi_rule_of_stub(is_at_an_end ? 0 : 8, &answer->rule);
        }
        return;
    }
}
