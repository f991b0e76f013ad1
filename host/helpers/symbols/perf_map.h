/* /tmp/perf-PID.map, in which a runtime names the code that it makes: "START SIZE NAME" lines. */
#pragma once

#include "base/memory.h"
#include "helpers/symbols/protocol.h"

struct perf_map_entry {
    uint64_t start;
    uint64_t size;
    char *name;
};

/* Zeroed, it is empty. */
struct perf_map {
    ARRAY(struct perf_map_entry) entries;
    off_t bytes_read;
};

/* Reads the whole lines that the file has gained. */
void perf_map_read(struct perf_map *map, FILE *file);
void perf_map_free(struct perf_map *map);

/* Fills in `answer`, which is zeroed. */
void perf_map_answer(const struct perf_map *map, uint64_t address, struct symbols_answer *answer);
