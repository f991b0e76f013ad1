/* The threads and children that this process starts. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

/* pthread_create, with a stack that is too small for a transparent huge page. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/*
 * Use these in place of `environ` and getenv for a child. If this program has file capabilities,
 * the dynamic loader removes LD_LIBRARY_PATH, TMPDIR and others from `environ`. Our children have
 * no privilege, and must still get them. Do not free or change the results.
 */
char **environment_given(void);
const char *environment_get(const char *name);

enum { SPAWN_NO_FILE = -1, SPAWN_MOST_FDS = 5 };

struct spawn {
    const char *program;
    char *const *words;       /* NULL for the program's path alone */
    char *const *environment; /* NULL for environment_given() */
    /* What its first descriptors are, with SPAWN_NO_FILE for /dev/null. It inherits the rest. */
    int fds[SPAWN_MOST_FDS], fd_count;
    bool has_own_session; /* so that the terminal's signals pass it by */
};

/* Starts a helper program. Returns its id, or 0 with errno. */
pid_t process_spawn(const struct spawn *spawn);
/*
 * Reaps a child that was sent SIGKILL, adds its CPU time to *cpu_ns, and returns its wait status.
 * One in uninterruptible sleep, as in a GPU's driver or a file system, is left behind after 1 s.
 */
int process_reap_killed(pid_t pid, uint64_t *cpu_ns);
uint64_t rusage_cpu_ns(const struct rusage *usage);
