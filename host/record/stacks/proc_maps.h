/* /proc/PID/maps, for code that was mapped while perf_event did not watch. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct mapped_code {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    char *path;
};

struct mapped_codes {
    struct mapped_code *items;
    size_t count;
};

/* The executable mappings. The caller frees `items` and each path. */
struct mapped_codes proc_maps_read(pid_t pid);
