
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <threads.h>
#include <unistd.h>

#include "inject/measuring.h"

static _Atomic int living_threads = 1;
static _Thread_local bool has_ended __attribute__((tls_model("initial-exec")));

/* A folder has two links of its own, and one for each subfolder. */
static bool has_one_task(void *unused)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 2 + 1;
}

/* A thread that has just been joined is listed for a moment longer. */
bool lifetime_is_only_thread(void)
{
    return living_threads == 1 && poll_until(has_one_task, NULL, 10 * NS_PER_MS);
}

void lifetime_forget_other_threads(void)
{
    living_threads = 1;
}

static void end_thread(void *unused)
{
    if (has_ended || !measuring_is_on())
        return;
    has_ended = true;
    /* Now, or a plugin's own thread would keep the process alive after the program's last. */
    if (--living_threads > 0 || !measuring_end(PROCESS_EXITS))
        core->end_thread();
}

__attribute__((constructor)) static void on_load(void)
{
    measuring_start_once();
    /* Its destructor sees the first thread's pthread_exit. */
    static pthread_key_t key;
    if (core && pthread_key_create(&key, end_thread) == 0)
        pthread_setspecific(key, &key);
}

/* After the program's exit handlers and destructors, which are measured too. */
__attribute__((destructor)) static void on_unload(void)
{
    bool is_untracked_child = agent.pid && !measuring_is_on(); /* as of clone or _Fork */
    if (is_untracked_child)
        agent_count_absence(&agent);
    measuring_end(PROCESS_EXITS);
}

INTERPOSE(void, _exit, int status)
{
    measuring_end(PROCESS_EXITS);
    NEXT(_exit)(status);
}

INTERPOSE(void, _Exit, int status)
{
    our__exit(status);
}

/* AddressSanitizer would end the program, since its library does not come first. */
INTERPOSE(const char *, __asan_default_options, void)
{
    return "verify_asan_link_order=0";
}

/*
 * Hands a routine to a new thread. It is not from malloc: the creator may be an allocator, and
 * ThreadSanitizer's free crashes on a thread that its own routine has not yet set up.
 */
struct thread_handover {
    struct thread_handover *next;
    _Atomic bool is_taken;
    struct thread_routine routine;
};

static struct thread_handover *take_handover(void)
{
    static struct thread_handover *_Atomic all;
    for (struct thread_handover *each = all; each; each = each->next)
        if (!atomic_exchange(&each->is_taken, true))
            return each;
    struct thread_handover *fresh =
        mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED)
        return NULL;
    fresh->is_taken = true;
    while (!atomic_compare_exchange_weak(&all, &fresh->next, fresh))
        continue;
    return fresh;
}

/* The clean-up runs before the destructors of thread-specific data, which a plugin may have. */
static void *run_thread(void *argument)
{
    struct thread_handover *handover = argument;
    struct thread_routine routine = handover->routine;
    handover->is_taken = false;
    void *result;
    if (agent.pid)
        core->begin_thread();
    pthread_cleanup_push(end_thread, NULL);
    result = thread_routine_call(routine);
    pthread_cleanup_pop(true);
    return result;
}

static bool follows_threads(void)
{
    /* Libraries such as OpenBLAS start threads in constructors that run before ours. */
    measuring_start_once();
    if (core && !agent.is_restricted)
        core->expect_threads();
    return !thread_state.is_in_agent && measuring_is_on();
}

static int create(pthread_t *thread, const pthread_attr_t *attributes,
                  struct thread_routine routine)
{
    struct thread_handover *handover = take_handover();
    if (!handover)
        return EAGAIN;
    handover->routine = routine;
    living_threads++;
    int code = NEXT(pthread_create)(thread, attributes, run_thread, handover);
    if (code) {
        living_threads--;
        handover->is_taken = false;
    }
    return code;
}

static void keep_ticking(void)
{
    if (core && !agent.is_restricted)
        core->keep_ticking();
}

INTERPOSE(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
          void *(*routine)(void *), void *argument)
{
    int code;
    if (follows_threads())
        code = create(thread, attributes,
                      (struct thread_routine){.posix = routine, .argument = argument});
    else
        code = NEXT(pthread_create)(thread, attributes, routine, argument);
    keep_ticking();
    return code;
}

INTERPOSE(int, thrd_create, thrd_t *thread, thrd_start_t routine, void *argument)
{
    if (!follows_threads())
        return NEXT(thrd_create)(thread, routine, argument);
    int code = create(thread, NULL, (struct thread_routine){.c11 = routine, .argument = argument});
    keep_ticking();
    return code ? thrd_error : thrd_success;
}
