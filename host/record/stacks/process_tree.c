#include "record/stacks/process_tree.h"

#include <stdlib.h>
#include <unistd.h>

#include "record/processes/task_files.h"

struct tree_walk {
    struct process_tree tree;
    pid_t pid; /* whose threads are being listed */
};

static void add_process(pid_t pid, void *context)
{
    struct tree_walk *walk = context;
    array_for_each (known, &walk->tree.processes)
        if (*known == pid)
            return;
    if (pid != getpid())
        *array_push(&walk->tree.processes) = pid;
}

static void add_thread(pid_t tid, void *context)
{
    struct tree_walk *walk = context;
    *array_push(&walk->tree.threads) = (struct tree_thread){.pid = walk->pid, .tid = tid};
    task_files_children(walk->pid, tid, add_process, walk);
}

struct process_tree process_tree_read(const pid_t *roots, size_t count)
{
    struct tree_walk walk = {0};
    for (size_t i = 0; i < count; i++)
        add_process(roots[i], &walk);
    for (size_t i = 0; i < walk.tree.processes.count; i++) {
        walk.pid = walk.tree.processes.items[i];
        task_files_threads(walk.pid, add_thread, &walk);
    }
    return walk.tree;
}

void process_tree_free(struct process_tree *tree)
{
    free(tree->processes.items);
    free(tree->threads.items);
}
