/*
 * The contract knows no fork: a child's plugin would hold its parent's files and samples, and lack
 * its threads. So the child loads a new core, with new copies of the plugins. Bundled
 * plugins do know forks, and PAPI is slow to load, so they go on where no thread can have left a
 * lock of theirs taken.
 */
#include <link.h>
#include <pthread.h>
#include <pty.h>
#include <unistd.h>

#include "inject/measuring.h"

/* fork does not reset the lock that dl_iterate_phdr holds, and the child's dlmopen needs it. */
static _Atomic int library_walks, forks_under_way;

static _Thread_local struct {
    int library_walks;
    bool is_forking;
    bool child_can_load;
    bool child_keeps_core;
} own __attribute__((tls_model("initial-exec")));

static bool is_zero(void *count)
{
    return *(_Atomic int *)count == 0;
}

INTERPOSE(int, dl_iterate_phdr, int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    library_walks++;
    bool may_wait = !own.library_walks++ && !own.is_forking;
    while (forks_under_way && may_wait) {
        library_walks--;
        may_wait = poll_until(is_zero, &forks_under_way, NS_PER_S);
        library_walks++;
    }
    int result = NEXT(dl_iterate_phdr)(visit, context);
    own.library_walks--;
    library_walks--;
    return result;
}

static void before_fork(void)
{
    own.is_forking = true;
    forks_under_way++;
    /* A crash handler may have interrupted malloc, which the loader calls. */
    own.child_can_load = core && !agent.is_restricted && !own.library_walks &&
                         !signal_stack_is_in_use() && poll_until(is_zero, &library_walks, NS_PER_S);
    own.child_keeps_core = own.child_can_load && measuring_is_on() && !thread_state.is_in_agent &&
                           core->can_follow_fork() && lifetime_is_only_thread();
}

static void after_fork_in_parent(void)
{
    forks_under_way--;
    own.is_forking = false;
}

static void after_fork_in_child(void)
{
    library_walks = own.library_walks;
    forks_under_way = 0;
    own.is_forking = false;
    agent.pid = 0;
    thread_state.thread = NULL;
    lifetime_forget_other_threads();
    if (core && !own.child_keeps_core)
        core->disown();
}

/* Before the program's own, so that its handlers do not wait for threads that we hold up. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* Here, and not in the fork handler: there the loader and other libraries are not ready yet. */
static int after_fork(bool was_measured, int result)
{
    /* Before glibc 2.34, forkpty calls our fork. */
    if (result != 0 || !was_measured || measuring_is_on())
        return result;
    if (own.child_keeps_core)
        core->follow_fork();
    else if (own.child_can_load)
        measuring_begin();
    else
        agent_count_absence(&agent);
    return 0;
}

INTERPOSE(pid_t, fork, void)
{
    bool is_measured = measuring_is_on();
    return after_fork(is_measured, NEXT(fork)());
}

INTERPOSE(int, forkpty, int *master, char *name, const struct termios *modes,
          const struct winsize *size)
{
    bool is_measured = measuring_is_on();
    return after_fork(is_measured, NEXT(forkpty)(master, name, modes, size));
}

INTERPOSE(int, daemon, int keeps_folder, int keeps_files)
{
    /* The parent leaves through an _exit that we do not see. */
    bool is_measured = measuring_end(PROCESS_EXECS);
    int result = NEXT(daemon)(keeps_folder, keeps_files);
    after_fork(is_measured, 0);
    return result;
}
