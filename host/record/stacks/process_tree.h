/* Running processes with all their descendants, as /proc lists them now. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

struct tree_thread {
    pid_t pid;
    pid_t tid;
};

struct process_tree {
    ARRAY(pid_t) processes;
    ARRAY(struct tree_thread) threads;
};

/* It leaves this process out. */
struct process_tree process_tree_read(const pid_t *roots, size_t count);
void process_tree_free(struct process_tree *tree);
