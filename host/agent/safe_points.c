#include "agent/safe_points.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

#include "agent/here.h"
#include "agent/next.h"
#include "agent/patience.h"
#include "agent/plan.h"
#include "agent/thread.h"

enum { MOST_RANGES = 64 + 2 * PLAN_MOST_PLUGINS };

static struct range {
    uintptr_t start, size;
} unsafe_ranges[MOST_RANGES];
static size_t unsafe_range_count;

/* A lasting lock is one that stays taken in the child of a fork. */
static _Atomic int threads_in_lasting_locks;
static _Atomic int forks_under_way;

struct survey {
    const char *allocators[2]; /* their files; "" is the program's, and NULL the C library's */
};

static bool is_system_library(const char *path)
{
    static const char *const prefixes[] = {"libc.so",    "libc-", "ld-",     "ld64.so",
                                           "libpthread", "libdl", "libgcc_s"};
    const char *name = basename(path);
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static const char *file_of_allocator(void *function)
{
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    struct link_map *object;
    /* A program that only takes malloc's address has an undefined symbol with a value. */
    if (!dladdr1(function, &place, (void **)&symbol, RTLD_DL_SYMENT) ||
        (symbol && symbol->st_shndx == SHN_UNDEF) ||
        !dladdr1(function, &place, (void **)&object, RTLD_DL_LINKMAP))
        return NULL;
    return is_system_library(object->l_name) || strcmp(object->l_name, plan.agent) == 0
               ? NULL
               : object->l_name;
}

static bool is_unsafe(const struct survey *survey, const char *file)
{
    for (size_t i = 0; i < 2; i++) {
        /* Other allocators read the clock under their locks, and not only below our stand-ins. */
        if (survey->allocators[i] &&
            (strcmp(file, survey->allocators[i]) == 0 || strstr(file, "linux-vdso")))
            return true;
    }
    array_for_each (resident, &plan.residents)
        if (resident->is_running && strcmp(file, resident->driver.plugin.path) == 0)
            return true;
    return is_system_library(file) || strcmp(file, plan.agent) == 0;
}

static int survey_object(struct dl_phdr_info *object, size_t size, void *survey)
{
    if (!is_unsafe(survey, object->dlpi_name))
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum && unsafe_range_count < MOST_RANGES; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            unsafe_ranges[unsafe_range_count++] =
                (struct range){object->dlpi_addr + segment->p_vaddr, segment->p_memsz};
    }
    return 0;
}

void safe_points_survey(void)
{
    struct survey survey = {
        {file_of_allocator(dlsym(RTLD_DEFAULT, "malloc")), file_of_allocator(NEXT(malloc))}};
    dl_iterate_phdr(survey_object, &survey);
}

static bool is_safe(uintptr_t address)
{
    for (size_t i = 0; i < unsafe_range_count; i++)
        if (address - unsafe_ranges[i].start < unsafe_ranges[i].size)
            return false;
    return address != 0;
}

void safe_points_tick(uintptr_t address)
{
    here.tick_is_pending = true;
    if (is_safe(address))
        thread_tick();
}

/* The caller matters: the C library calls malloc with its locks held. */
#define SAFE_POINT()                                                                               \
    do {                                                                                           \
        if (__builtin_expect(here.tick_is_pending, false) &&                                       \
            is_safe((uintptr_t)__builtin_return_address(0)))                                       \
            thread_tick();                                                                         \
    } while (0)

static inline void leave_allocator(const int *unused)
{
    here.locks_held--;
}

/* Counted, since a handler of the program may interrupt the call, and a tick the handler. */
#define IN_ALLOCATOR()                                                                             \
    SAFE_POINT();                                                                                  \
    __attribute__((cleanup(leave_allocator), unused)) int held = here.locks_held++

static bool no_fork_is_under_way(void *unused)
{
    return !forks_under_way;
}

static int enter_lasting_lock(void)
{
    threads_in_lasting_locks++;
    /* Whoever may hold such a lock already, or is forking, must go on. */
    bool may_wait = !here.locks_held && !here.is_forking && !(here.is_in_agent && here.thread);
    while (forks_under_way && may_wait) {
        threads_in_lasting_locks--;
        may_wait = patience_await(no_fork_is_under_way, NULL);
        threads_in_lasting_locks++;
    }
    return here.locks_held++;
}

static void leave_lasting_lock(const int *unused)
{
    here.locks_held--;
    threads_in_lasting_locks--;
}

#define IN_LASTING_LOCK()                                                                          \
    SAFE_POINT();                                                                                  \
    __attribute__((cleanup(leave_lasting_lock), unused)) int held = enter_lasting_lock()

static bool lasting_locks_are_free(void *unused)
{
    return !threads_in_lasting_locks;
}

bool safe_points_before_fork(void)
{
    here.is_forking = true;
    forks_under_way++;
    return !here.locks_held && patience_await(lasting_locks_are_free, NULL);
}

void safe_points_after_fork(bool is_child)
{
    forks_under_way--;
    if (is_child)
        threads_in_lasting_locks = forks_under_way = 0;
    here.is_forking = false;
}

/* Time in the kernel brings no ticks, so these calls look at the clock themselves. */
#define BEFORE_SYSTEM_CALL()                                                                       \
    here.tick_is_pending |= thread_is_overdue();                                                   \
    SAFE_POINT()

#define PASS_ON(guard, type, name, arguments, ...)                                                 \
    STAND_IN(type, name, __VA_ARGS__)                                                              \
    {                                                                                              \
        guard();                                                                                   \
        return NEXT(name) arguments;                                                               \
    }

#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* of strftime */
// clang-format off
PASS_ON(IN_ALLOCATOR, void *, malloc, (size), size_t size)
PASS_ON(IN_ALLOCATOR, void *, calloc, (count, size), size_t count, size_t size)
PASS_ON(IN_ALLOCATOR, void *, realloc, (block, size), void *block, size_t size)
PASS_ON(IN_ALLOCATOR, void, free, (block), void *block)
PASS_ON(IN_ALLOCATOR, void *, aligned_alloc, (step, size), size_t step, size_t size)
PASS_ON(IN_ALLOCATOR, void *, memalign, (step, size), size_t step, size_t size)
PASS_ON(IN_ALLOCATOR, int, posix_memalign, (block, step, size), void **block, size_t step, size_t size)

PASS_ON(IN_LASTING_LOCK, struct tm *, localtime, (time), const time_t *time)
PASS_ON(IN_LASTING_LOCK, struct tm *, localtime_r, (time, parts),
        const time_t *time, struct tm *parts)
PASS_ON(IN_LASTING_LOCK, struct tm *, gmtime, (time), const time_t *time)
PASS_ON(IN_LASTING_LOCK, struct tm *, gmtime_r, (time, parts),
        const time_t *time, struct tm *parts)
PASS_ON(IN_LASTING_LOCK, char *, ctime, (time), const time_t *time)
PASS_ON(IN_LASTING_LOCK, char *, ctime_r, (time, text), const time_t *time, char *text)
PASS_ON(IN_LASTING_LOCK, time_t, mktime, (parts), struct tm *parts)
PASS_ON(IN_LASTING_LOCK, time_t, timegm, (parts), struct tm *parts)
PASS_ON(IN_LASTING_LOCK, void, tzset, (), void)
PASS_ON(IN_LASTING_LOCK, size_t, strftime, (text, size, format, parts),
        char *text, size_t size, const char *format, const struct tm *parts)
PASS_ON(IN_LASTING_LOCK, int, dl_iterate_phdr, (visit, context),
        int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)

PASS_ON(BEFORE_SYSTEM_CALL, ssize_t, read, (fd, bytes, size), int fd, void *bytes, size_t size)
PASS_ON(BEFORE_SYSTEM_CALL, ssize_t, write, (fd, bytes, size), int fd, const void *bytes, size_t size)
// clang-format on
