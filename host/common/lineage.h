/* A task and its ancestors, with the ids that the caller's /proc has for them. */
#pragma once

#include <sys/types.h>

#include "common/records.h"

struct lineage {
    int32_t processes[SHELL_MARK_MOST_PROCESSES]; /* 0 after the last */
    char parent_name[16];
};

struct lineage lineage_of(pid_t task);
