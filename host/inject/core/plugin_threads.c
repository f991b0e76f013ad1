
#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <threads.h>

#include "inject/core/core.h"
#include "inject/core/ticker.h"
#include "inject/loader.h"

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(pthread_create) X(pthread_join) X(pthread_detach) X(pthread_cancel) X(pthread_key_create)    \
    X(pthread_key_delete) X(pthread_getspecific) X(pthread_setspecific)
// clang-format on

#define DECLARE(name) __typeof__(&(name)) name; // NOLINT(bugprone-macro-parentheses)
static struct {
    FUNCTIONS(DECLARE)
} programs;

static __typeof__(&pthread_create) next_create;
static __typeof__(&pthread_join) next_join;
static _Atomic bool is_our_key[PTHREAD_KEYS_MAX];

void plugin_threads_start(void)
{
#define FIND(name) programs.name = lookup_in_program(#name);
    FUNCTIONS(FIND)
    next_create = lookup_next("pthread_create");
    next_join = lookup_next("pthread_join");
}

static void *do_nothing(void *unused)
{
    return NULL;
}

/* Before 2.36, a libc skips its locks until it has started a thread (__libc_multiple_threads). */
void plugin_threads_enable_locks(void)
{
    static _Atomic bool is_done;
    if (atomic_exchange(&is_done, true) || !loader_is_older_than("2.36"))
        return;
    struct program_state saved;
    bool has_entered = core_enter(&saved);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SIGNAL_STACK_SIZE);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (next_create(&thread, &attributes, do_nothing, NULL) == 0)
        next_join(thread, NULL);
    ticker_reclaim();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_entered)
        agent_leave(agent, &saved);
}

INTERPOSE(int, pthread_key_create, pthread_key_t *key, void (*destructor)(void *))
{
    int code = programs.pthread_key_create(key, destructor);
    if (!code)
        is_our_key[*key] = true;
    return code;
}

INTERPOSE(int, pthread_key_delete, pthread_key_t key)
{
    if (key >= PTHREAD_KEYS_MAX || !atomic_exchange(&is_our_key[key], false))
        return EINVAL;
    return programs.pthread_key_delete(key);
}

void plugin_threads_delete_keys(void)
{
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++)
        if (is_our_key[key])
            our_pthread_key_delete(key);
}

/* A key that a plugin never created is 0, and that one may be the program's. */
INTERPOSE(void *, pthread_getspecific, pthread_key_t key)
{
    return key < PTHREAD_KEYS_MAX && is_our_key[key] ? programs.pthread_getspecific(key) : NULL;
}

INTERPOSE(int, pthread_setspecific, pthread_key_t key, const void *value)
{
    if (key >= PTHREAD_KEYS_MAX || !is_our_key[key])
        return EINVAL;
    return programs.pthread_setspecific(key, value);
}

static void *run_thread(void *copy)
{
    thread_state()->is_in_agent = true;
    uselocale(LC_GLOBAL_LOCALE);
    struct thread_routine routine = *(struct thread_routine *)copy;
    free(copy);
    return thread_routine_call(routine);
}

/* The thread must not take signals that are meant for the program. */
static int create(pthread_t *thread, const pthread_attr_t *attributes,
                  struct thread_routine routine)
{
    struct thread_routine *copy = malloc(sizeof *copy);
    if (!copy)
        return EAGAIN;
    *copy = routine;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = programs.pthread_create(thread, attributes, run_thread, copy);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code)
        free(copy);
    return code;
}

INTERPOSE(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
          void *(*routine)(void *), void *argument)
{
    return create(thread, attributes,
                  (struct thread_routine){.posix = routine, .argument = argument});
}

static int c11_result(int code)
{
    return code ? thrd_error : thrd_success;
}

#define FORWARD(type, name, call, ...)                                                             \
    INTERPOSE(type, name, __VA_ARGS__)                                                             \
    {                                                                                              \
        return call;                                                                               \
    }

// clang-format off
FORWARD(int, pthread_join, programs.pthread_join(thread, result), pthread_t thread, void **result)
FORWARD(int, pthread_detach, programs.pthread_detach(thread), pthread_t thread)
FORWARD(int, pthread_cancel, programs.pthread_cancel(thread), pthread_t thread)

/* The names by which libdl and libgcc call them, before glibc 2.34. */
FORWARD(int, __pthread_key_create, our_pthread_key_create(key, destructor),
        pthread_key_t *key, void (*destructor)(void *))
FORWARD(void *, __pthread_getspecific, our_pthread_getspecific(key), pthread_key_t key)
FORWARD(int, __pthread_setspecific, our_pthread_setspecific(key, value),
        pthread_key_t key, const void *value)

FORWARD(int, thrd_create,
        c11_result(create(thread, NULL, (struct thread_routine){.c11 = routine, .argument = argument})),
        thrd_t *thread, thrd_start_t routine, void *argument)
FORWARD(int, tss_create, c11_result(our_pthread_key_create(key, destructor)),
        tss_t *key, tss_dtor_t destructor)
FORWARD(void *, tss_get, our_pthread_getspecific(key), tss_t key)
FORWARD(int, tss_set, c11_result(our_pthread_setspecific(key, value)), tss_t key, void *value)
// clang-format on

INTERPOSE(void, tss_delete, tss_t key)
{
    our_pthread_key_delete(key);
}
