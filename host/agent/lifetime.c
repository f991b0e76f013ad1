/* Where the agent learns that a process or a thread begins or ends. exec.c has the rest. */
#include <errno.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

#include "agent/exec.h"
#include "agent/here.h"
#include "agent/next.h"
#include "agent/process.h"
#include "agent/safe_points.h"
#include "agent/ticker.h"

/* Whether the child of this thread's fork can be measured. */
static _Thread_local bool fork_is_safe __attribute__((tls_model("initial-exec")));

/* As a crash handler is: it has no room to load a plugin. */
static bool is_on_signal_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

static void before_fork(void)
{
    fork_is_safe = safe_points_before_fork() && !is_on_signal_stack();
}

static void after_fork_in_parent(void)
{
    safe_points_after_fork(false);
}

static void after_fork_in_child(void)
{
    safe_points_after_fork(true);
    process_forget_parent();
}

__attribute__((constructor)) static void on_load(int count, char **words)
{
    if (exec_is_plugins_shell(count, words))
        unsetenv(PLAN_VARIABLE);
    /* Before the program's own, so that its handlers do not wait for threads that we hold up. */
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    process_start_once();
}

/* After the program's exit handlers and destructors, which are measured too. */
__attribute__((destructor)) static void on_unload(void)
{
    if (process_is_stowaway())
        process_count_unmeasured();
    process_end(PROCESS_EXITS);
}

STAND_IN(void, _exit, int status)
{
    process_end(PROCESS_EXITS);
    NEXT(_exit)(status);
}

STAND_IN(void, _Exit, int status)
{
    our__exit(status);
}

/* AddressSanitizer would end the program, since its library does not come first. */
STAND_IN(const char *, __asan_default_options, void)
{
    return "verify_asan_link_order=0";
}

/* Here, and not in the fork handler: there the loader and other libraries are not ready yet. */
static int after_fork(bool was_measured, int result)
{
    /* Before glibc 2.34, forkpty calls our fork. */
    if (result != 0 || !was_measured || process_is_measured())
        return result;
    if (fork_is_safe)
        process_begin();
    else
        process_count_unmeasured();
    return 0;
}

static bool is_programs_call(void)
{
    return !here.is_in_agent && process_is_measured();
}

STAND_IN(pid_t, fork, void)
{
    bool is_measured = is_programs_call();
    return after_fork(is_measured, NEXT(fork)());
}

STAND_IN(int, forkpty, int *master, char *name, const struct termios *modes,
         const struct winsize *size)
{
    bool is_measured = is_programs_call();
    return after_fork(is_measured, NEXT(forkpty)(master, name, modes, size));
}

STAND_IN(int, daemon, int keeps_folder, int keeps_files)
{
    /* The parent leaves through an _exit that we do not see. */
    bool is_measured = process_end(PROCESS_EXECS);
    int result = NEXT(daemon)(keeps_folder, keeps_files);
    after_fork(is_measured, 0);
    return result;
}

struct start {
    void *(*posix_routine)(void *);
    thrd_start_t c11_routine;
    void *argument;
};

static struct start take_start(void *copy)
{
    struct start start = *(struct start *)copy;
    free(copy);
    return start;
}

static void *call_routine(struct start start)
{
    return start.posix_routine ? start.posix_routine(start.argument)
                               : (void *)(intptr_t)start.c11_routine(start.argument);
}

/* The clean-up runs before the destructors of thread-local data, which a plugin may have. */
static void *run_programs_thread(void *copy)
{
    struct start start = take_start(copy);
    void *result;
    process_begin_thread();
    pthread_cleanup_push(process_end_thread, NULL);
    result = call_routine(start);
    pthread_cleanup_pop(true);
    return result;
}

static void *run_plugins_thread(void *copy)
{
    here.is_in_agent = true;
    return call_routine(take_start(copy));
}

/* It must not take signals that are meant for the program. */
static int create_for_plugin(pthread_t *thread, const pthread_attr_t *attributes, void *copy)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = NEXT(pthread_create)(thread, attributes, run_plugins_thread, copy);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

static int create_for_program(pthread_t *thread, const pthread_attr_t *attributes, void *copy)
{
    process_expect_threads(1);
    int code = NEXT(pthread_create)(thread, attributes, run_programs_thread, copy);
    if (code)
        process_expect_threads(-1);
    return code;
}

static bool follows_threads(void)
{
    /* Libraries such as OpenBLAS start threads in constructors that run before ours. */
    process_start_once();
    /* A plugin that allocates could deadlock on an allocator's own thread. */
    return !here.locks_held && (here.is_in_agent || process_is_measured());
}

static int create(pthread_t *thread, const pthread_attr_t *attributes, struct start start)
{
    struct start *copy = malloc(sizeof *copy);
    if (!copy)
        return EAGAIN;
    *copy = start;
    int code = here.is_in_agent ? create_for_plugin(thread, attributes, copy)
                                : create_for_program(thread, attributes, copy);
    if (code)
        free(copy);
    return code;
}

STAND_IN(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
         void *(*routine)(void *), void *argument)
{
    int code = follows_threads()
                   ? create(thread, attributes, (struct start){routine, NULL, argument})
                   : NEXT(pthread_create)(thread, attributes, routine, argument);
    ticker_reinstall();
    return code;
}

STAND_IN(int, thrd_create, thrd_t *thread, thrd_start_t routine, void *argument)
{
    if (!follows_threads())
        return NEXT(thrd_create)(thread, routine, argument);
    int code = create(thread, NULL, (struct start){NULL, routine, argument});
    ticker_reinstall();
    return code ? thrd_error : thrd_success;
}
