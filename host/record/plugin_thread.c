#include "record/plugin_thread.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/process.h"
#include "base/wait.h"
#include "common/fail.h"
#include "record/bundled.h"

static bool any_used, any_lost;

static void run_task(struct plugin_thread *thread)
{
    thread->error = thread->task(thread);
    if (thread->error)
        thread->message = xstrdup(fail_message());
    sem_post(&thread->done);
}

static int load(void *context)
{
    struct plugin_thread *thread = context;
    int error;
    WATCHED(&thread->activity, CALLBACK_CONSTRUCTOR,
            error = bundled_load(&thread->hosted.driver.plugin, thread->index));
    return error;
}

static int finalize(void *context)
{
    struct plugin_thread *thread = context;
    hosted_finalize(&thread->hosted);
    return 0;
}

static void *serve(void *context)
{
    struct plugin_thread *thread = context;
    for (bool is_last = false; !is_last && TEMP_FAILURE_RETRY(sem_wait(&thread->ordered)) == 0;) {
        is_last = thread->task == finalize;
        run_task(thread);
    }
    return NULL;
}

int plugin_thread_start(struct plugin_thread *thread, size_t index, uint64_t timeout_ns)
{
    thread->index = index;
    thread->source = thread->hosted.driver.source = bundled_kinds[index].source;
    thread->hosted.driver.activity = &thread->activity;
    thread->timeout_ns = timeout_ns;
    any_used = true;
    sem_init(&thread->ordered, 0, 0);
    sem_init(&thread->done, 0, 0);
    thread->start_errno = thread_start(&thread->id, serve, thread);
    return plugin_thread_call(thread, load);
}

void plugin_thread_order(struct plugin_thread *thread, int (*task)(void *thread))
{
    if (thread->loss)
        return;
    thread->task = task;
    thread->watchdog = (struct watchdog){0};
    if (thread->start_errno)
        run_task(thread);
    else
        sem_post(&thread->ordered);
}

void plugin_thread_look(struct plugin_thread *thread)
{
    watchdog_look(&thread->watchdog, &thread->activity, false, 0);
}

static void give_up(struct plugin_thread *thread, const char *what)
{
    thread->loss = xasprintf("%s in %s", what, callback_name(thread->activity.callback));
    pthread_detach(thread->id);
    any_lost = true;
}

static bool is_done_soon(struct plugin_thread *thread)
{
    struct timespec until =
        clock_timespec(clock_read(CLOCK_REALTIME) + WAIT_LOOK_EVERY_MS * NS_PER_MS);
    return sem_timedwait(&thread->done, &until) == 0;
}

int plugin_thread_await(struct plugin_thread *thread)
{
    AUTO_FREE char *what = xasprintf("the %s plugin", thread->source);
    struct wait wait = wait_begin(what);
    while (!thread->loss && !is_done_soon(thread)) {
        if (watchdog_look(&thread->watchdog, &thread->activity, true, thread->timeout_ns)) {
            AUTO_FREE char *hang = watchdog_describe_hang(thread->timeout_ns);
            give_up(thread, hang);
        } else if (wait_check(&wait)) {
            give_up(thread, "was interrupted");
        }
    }
    if (thread->loss)
        return fail(ETIMEDOUT, "the plugin %s", thread->loss);
    AUTO_FREE char *message = thread->message;
    thread->message = NULL;
    return thread->error ? fail(-thread->error, "%s", message) : 0;
}

int plugin_thread_call(struct plugin_thread *thread, int (*task)(void *thread))
{
    plugin_thread_order(thread, task);
    return plugin_thread_await(thread);
}

bool plugin_thread_end(struct plugin_thread *thread)
{
    /* The message of an error that is on its way up must outlast this. */
    AUTO_FREE char *message = xstrdup(fail_message());
    if (plugin_thread_call(thread, finalize)) {
        fail(0, "%s", message);
        return false;
    }
    if (!thread->start_errno)
        pthread_join(thread->id, NULL);
    return true;
}

bool plugin_thread_any_lost(void)
{
    return any_lost;
}

void plugin_thread_exit_if_used(int status)
{
#ifdef __SANITIZE_ADDRESS__
    any_used = any_lost; /* it looks for leaks in a destructor */
#endif
    if (any_used)
        _exit(status);
}
