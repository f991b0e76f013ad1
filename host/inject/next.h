/* Calls the function that the program would have called, had the agent not interposed its own. */
#pragma once

#include "inject/interpose.h"

// clang-format off
#define NEXT_FUNCTIONS(X)                                                                          \
    X(read) X(write) X(prctl) X(syscall) X(dl_iterate_phdr) X(pthread_create) X(thrd_create)       \
    X(fork) X(daemon) X(forkpty) X(_exit) X(execve) X(execvpe) X(fexecve) X(posix_spawn)           \
    X(posix_spawnp) X(system) X(popen)
// clang-format on

#define NEXT_INDEX(name) NEXT_INDEX_##name,
enum next_index { NEXT_FUNCTIONS(NEXT_INDEX) NEXT_COUNT };

extern void *next_functions[NEXT_COUNT] __attribute__((visibility("hidden")));

/* Other libraries' constructors call us before ours has run. */
void *next_find(enum next_index index);
/* So that no later call needs the loader. */
void next_find_all(void);

#define NEXT(name)                                                                                 \
    ((__typeof__(&name))(next_functions[NEXT_INDEX_##name] ?: next_find(NEXT_INDEX_##name)))
