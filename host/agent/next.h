/* Standing in for a function of the C library, and calling the one that the program would have. */
#pragma once

// clang-format off
#define NEXT_FUNCTIONS(X)                                                                          \
    X(malloc) X(calloc) X(realloc) X(free) X(posix_memalign) X(aligned_alloc) X(read) X(write)     \
    X(localtime) X(localtime_r) X(gmtime) X(gmtime_r) X(ctime) X(ctime_r) X(mktime) X(timegm)      \
    X(strftime) X(tzset) X(pthread_create) X(thrd_create) X(fork) X(daemon) X(forkpty) X(_exit)    \
    X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)              \
    X(memalign) X(dl_iterate_phdr) X(__cxa_atexit)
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

/*
 * Opens the definition of our `name`, which exports.map must list. In C it is called our_NAME,
 * since headers define some of these names inline.
 */
#define STAND_IN(type, name, ...)                                                                  \
    __attribute__((visibility("default"))) type our_##name(__VA_ARGS__) __asm__(#name);            \
    type our_##name(__VA_ARGS__)
