/* The measuring of one process, from BEGIN to END, and of its threads as they come and go. */
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#include "common/link.h"
#include "inject/core/thread.h"
#include "inject/core/ticker.h"
#include "inject/loader.h"

enum { PROCESS_RING_CAPACITY = 512 * 1024 };

/* The counters of per-process plugins, and of ASYNC ones, which outlast their thread. */
struct process_counters {
    struct process_counters *prev, *next;
    struct counters counters;
};

static struct {
    pthread_mutex_t lock;   /* for these fields, and so that one thread at a time adds counters */
    struct channel channel; /* for `counters`; open while there are any */
    struct process_counters *counters;
    struct agent_thread *threads, *spare_threads;
    uint64_t next_tick;
    enum process_ending ending;
} process;

struct agent *agent;

bool core_enter(struct program_state *saved)
{
    if (!agent_enter(agent, saved))
        return false;
    /* The program's libc started this thread, so ours has not set up its tables for <ctype.h>. */
    if (!thread_state()->thread)
        uselocale(LC_GLOBAL_LOCALE);
    return true;
}

static struct agent_thread *this_thread(void)
{
    return thread_state()->thread;
}

struct counters *process_new_counters(const struct agent_plugin *plugin)
{
    struct process_counters *entry = calloc(1, sizeof *entry);
    if (!entry || (!process.counters &&
                   !link_open(LINK_RECORDS, &process.channel, PROCESS_RING_CAPACITY, 0))) {
        free(entry);
        return NULL;
    }
    DL_APPEND(process.counters, entry);
    if (agent_plugin_is_postponed(plugin))
        agent->status->undelivered |= 1U << plugin->index;
    entry->counters.channel = &process.channel;
    return &entry->counters;
}

/* With the lock. */
static void read_process_counters(enum metrihost_reading reading, uint64_t missed)
{
    struct agent_status *status = this_thread() ? this_thread()->status : agent->status;
    array_for_each (plugin, &agent_plugins) {
        struct counters *counters = plugin->process_counters;
        if (!counters || !plugin->is_running || agent_plugin_is_postponed(plugin) ||
            (reading == METRIHOST_READING_TICK && !plugin->at_ticks))
            continue;
        status->plugin = plugin->index;
        counters->activity = &status->activity;
        counters_count_missed(counters, missed);
        counters_read(counters, reading, clock_now());
    }
}

void process_tick(uint64_t missed)
{
    if (!process.counters || pthread_mutex_trylock(&process.lock))
        return;
    /* Half an interval, so that none of a lone thread's ticks comes too early. */
    uint64_t now = clock_now();
    if (now >= process.next_tick) {
        process.next_tick = now + agent->plan.interval_ns / 2;
        read_process_counters(METRIHOST_READING_TICK, missed);
    }
    pthread_mutex_unlock(&process.lock);
}

/* A call into a plugin shows either in this thread's activity or in that of the first thread. */
static struct activity *current_activity(void)
{
    struct activity *own = this_thread() ? &this_thread()->status->activity : NULL;
    return own && own->callback != CALLBACK_NONE ? own : &agent->status->activity;
}

/* Storing its samples is our work, however long that takes. */
static bool plugin_is_to_blame(void)
{
    return current_activity()->callback != CALLBACK_RESULT_OF_GET_ALL_VALUES;
}

/* Calls `step`, and gives the plugin up if it hangs, or tries to end the program. */
static void take_step(struct agent_plugin *plugin, void (*step)(void *),
                      enum metrihost_severity cost)
{
    agent->status->plugin = plugin->index;
    enum call_outcome outcome =
        ticker_call_limited(step, plugin, agent->plan.timeout_ns, plugin_is_to_blame);
    if (outcome == CALL_RETURNED)
        return;
    loader_unlock();
    char fault[64] = "exited, aborted or threw an exception";
    if (outcome == CALL_HUNG)
        snprintf(fault, sizeof fault, "hung for %g s (--plugin-timeout)",
                 (double)agent->plan.timeout_ns / NS_PER_S);
    char text[256];
    snprintf(text, sizeof text, "the plugin %s in %s, inside the command; %s", fault,
             callback_name(atomic_exchange(&current_activity()->callback, CALLBACK_NONE)),
             cost == METRIHOST_LOSS ? "what it had not delivered is lost"
                                    : "its data was already saved");
    if (outcome == CALL_GAVE_UP)
        agent_plugin_refuse(plugin, text);
    if (!link_report(cost, plugin->driver.source, text))
        agent_count_absence(agent);
    agent->status->undelivered &= ~(1U << plugin->index);
    plugin->is_running = plugin->driver.initialize_called = false;
}

/*
 * The loader would run the plugins' destructors before the program's, and so before END. In the
 * child of a fork they could wait for a thread that it lacks. A worker does not run them either.
 */
static void drop_destructors(void)
{
    Dl_info place;
    struct link_map *library;
    if (!dladdr1(&process, &place, (void **)&library, RTLD_DL_LINKMAP))
        return;
    while ((library = library->l_next))
        loader_drop_destructors(library);
}

static void load_plugin(void *plugin)
{
    agent_plugin_load(plugin, &agent->status->activity);
}

/* A parent's rings stay mapped, but are forgotten. */
static bool open_process(void)
{
    memset(&process, 0, sizeof process);
    pthread_mutex_init(&process.lock, NULL);
    struct agent_thread *thread = thread_state()->thread = thread_new(LINK_AGENT_PROCESS);
    if (!thread) {
        agent_count_absence(agent);
        return false;
    }
    thread->tid = (pid_t)syscall(SYS_gettid);
    agent->status = thread->status;
    DL_PREPEND(process.threads, thread);
    return true;
}

static bool process_load(struct agent *shared)
{
    agent = shared;
    plugin_libc_start();
    plugin_threads_start();
    thread_locals_start();
    link_use_recorder(agent->plan.link);
    link_share_stuck_flag(agent->recorder_is_stuck);
    if (agent->plan.interval_ns)
        ticker_prepare(thread_tick);
    ticker_install();

    agent_plugin_read_plan();
    if (!open_process())
        return true;
    uint32_t held = descriptors_hold_low();
    bool is_whole = true;
    array_for_each (plugin, &agent_plugins) {
        take_step(plugin, load_plugin, METRIHOST_LOSS);
        is_whole &= !plugin->load_failure;
    }
    descriptors_release(held);
    drop_destructors();
    return is_whole;
}

static void start_plugin(void *plugin)
{
    agent_plugin_start(plugin, &this_thread()->channel);
}

static void add_first_counters(void *plugin)
{
    thread_add_counters(this_thread(), plugin);
}

static void synchronize_begin(void *plugin)
{
    agent_plugin_synchronize(plugin, SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN);
}

static void begin_plugins(struct agent_thread *thread)
{
    uint32_t held = descriptors_hold_low();
    array_for_each (plugin, &agent_plugins)
        if (!plugin->is_running && (plugin->library || plugin->load_failure))
            take_step(plugin, start_plugin, METRIHOST_LOSS);
    array_for_each (plugin, &agent_plugins)
        if (plugin->is_running)
            take_step(plugin, add_first_counters, METRIHOST_LOSS);
    array_for_each (plugin, &agent_plugins) {
        if (plugin->is_running)
            take_step(plugin, synchronize_begin, METRIHOST_LOSS);
        if (!plugin->is_running)
            thread->counters[plugin->index] = plugin->process_counters = NULL;
    }
    descriptors_release(held);
}

static const char *process_begin(void)
{
    struct agent_thread *thread = this_thread();
    if (!thread)
        return NULL;
    pthread_mutex_lock(&process.lock);
    begin_plugins(thread);
    drop_destructors();
    ticker_reclaim();
    thread_locals_survey();
    thread_locals_prepare(&thread->tls_blocks, false);
    agent->pid = getpid();
    read_process_counters(METRIHOST_READING_FIRST, 0);
    thread_start(thread);
    pthread_mutex_unlock(&process.lock);
    return agent_refusal;
}

static bool process_can_follow_fork(void)
{
    array_for_each (plugin, &agent_plugins)
        if (!plugin->is_running || !plugin->asked_for_agent)
            return false;
    return true;
}

static void process_follow_fork(void)
{
    struct program_state saved;
    if (!core_enter(&saved))
        return;
    if (open_process()) {
        array_for_each (plugin, &agent_plugins)
            plugin->driver.activity = &agent->status->activity;
        process_begin();
        dlerror(); /* the program must not find ours */
    }
    agent_leave(agent, &saved);
}

static void start_thread(void)
{
    struct agent_thread *thread = this_thread();
    array_for_each (plugin, &agent_plugins)
        if (plugin->is_running && agent_plugin_is_per_thread(plugin))
            thread_add_counters(thread, plugin);
    thread->is_reading = true;
    pthread_mutex_unlock(&process.lock);
    thread_start(thread);
    thread_end_reading(thread);
}

/* Until a thread is gone, its destructors may use its signal stack and thread-local variables. */
static struct agent_thread *take_spare_thread(void)
{
    for (struct agent_thread *thread = process.spare_threads; thread; thread = thread->next) {
        if (syscall(SYS_tgkill, agent->pid, thread->tid, 0) < 0 && errno == ESRCH) {
            DL_DELETE(process.spare_threads, thread);
            return thread;
        }
    }
    return NULL;
}

static struct agent_thread *find_thread(void)
{
    if (descriptors_are_short())
        return NULL;
    struct agent_thread *thread = take_spare_thread();
    if (!thread && !(thread = thread_new(LINK_AGENT_THREAD)))
        return NULL;
    thread->tid = (pid_t)syscall(SYS_gettid);
    thread->has_finished = false;
    if (thread_locals_prepare(&thread->tls_blocks, true))
        return thread;
    DL_PREPEND(process.spare_threads, thread);
    return NULL;
}

static bool any_plugin_needs_threads(void)
{
    array_for_each (plugin, &agent_plugins)
        if (plugin->is_running &&
            (agent_plugin_is_per_thread(plugin) || !agent_plugin_is_postponed(plugin)))
            return true;
    return false;
}

static void process_begin_thread(void)
{
    struct program_state saved;
    if (!core_enter(&saved))
        return;
    pthread_mutex_lock(&process.lock);
    bool is_wanted = agent->pid && any_plugin_needs_threads();
    struct agent_thread *thread = thread_state()->thread = is_wanted ? find_thread() : NULL;
    if (thread) {
        DL_PREPEND(process.threads, thread);
        plugin_stack_call(thread->stack, start_thread); /* which unlocks */
    } else {
        agent->status->unmeasured += is_wanted;
        pthread_mutex_unlock(&process.lock);
    }
    agent_leave(agent, &saved);
}

static void end_thread(void)
{
    struct agent_thread *thread = this_thread();
    if (!thread_begin_reading(thread))
        return;
    thread_finish(thread);
    thread_end_reading(thread);

    pthread_mutex_lock(&process.lock);
    if (!thread->is_stopped) {
        array_for_each (plugin, &agent_plugins)
            thread_close(thread, plugin, false, END_THREAD_GONE);
        DL_DELETE(process.threads, thread);
        DL_PREPEND(process.spare_threads, thread);
    }
    pthread_mutex_unlock(&process.lock);
}

static void process_end_thread(void)
{
    struct agent_thread *thread = this_thread();
    struct program_state saved;
    if (!thread || !core_enter(&saved))
        return;
    ticker_stop(&thread->timer);
    plugin_stack_call(thread->stack, end_thread);
    thread_state()->thread = NULL;
    agent_leave(agent, &saved);
}

static bool no_thread_is_reading(void *unused)
{
    for (struct agent_thread *each = process.threads; each; each = each->next)
        if (each->is_reading)
            return false;
    return true;
}

static void end_plugin(void *argument)
{
    struct agent_plugin *plugin = argument;
    uint16_t flags = process.ending == PROCESS_EXITS ? END_THREAD_GONE : 0;
    agent_plugin_synchronize(plugin, SCOREP_METRIC_SYNCHRONIZATION_MODE_END);
    if (this_thread())
        thread_close(this_thread(), plugin, true, flags);
    for (struct process_counters *each = process.counters; each; each = each->next) {
        struct counters *counters = &each->counters;
        counters->activity = &agent->status->activity;
        if (counters->driver == &plugin->driver)
            counters_close(counters, counters->thread_end ? END_THREAD_GONE : flags);
    }
    agent->status->undelivered &= ~(1U << plugin->index);
}

/* The program's exit flushes only the files of its own libc. */
static void finalize_plugin(void *argument)
{
    struct agent_plugin *plugin = argument;
    if (process.ending == PROCESS_EXITS)
        driver_finalize_plugin(&plugin->driver);
    fflush(NULL);
}

static void close_rings(void)
{
    for (struct agent_thread *each = process.threads; each; each = each->next)
        if (!each->is_reading)
            ring_close(&each->channel.ring);
    for (struct agent_thread *each = process.spare_threads; each; each = each->next)
        ring_close(&each->channel.ring);
    if (process.counters)
        ring_close(&process.channel.ring);
}

static void process_abandon(void)
{
    close_rings();
    plugin_threads_delete_keys();
}

/* Asks each thread for its last reading, but waits only for those that a signal cannot harm. */
static bool other_threads_have_finished(void *unused)
{
    bool is_waiting = false;
    for (struct agent_thread *each = process.threads; each; each = each->next) {
        if (each == this_thread() || each->has_finished)
            continue;
        each->must_finish = true;
        is_waiting |= each->is_reading || ticker_hurry(each->timer, each->tid);
    }
    return !is_waiting;
}

static bool any_plugin_is_read_per_thread(void)
{
    array_for_each (plugin, &agent_plugins)
        if (plugin->is_running && agent_plugin_is_per_thread(plugin) &&
            !agent_plugin_is_postponed(plugin))
            return true;
    return false;
}

static void end_plugins(void)
{
    if (this_thread())
        thread_read_last(this_thread());
    read_process_counters(METRIHOST_READING_LAST, 0);
    if (any_plugin_is_read_per_thread())
        poll_until(other_threads_have_finished, NULL, 200 * NS_PER_MS);
    for (struct agent_thread *each = process.threads; each; each = each->next) {
        each->is_stopped = true;
        ticker_stop(&each->timer);
    }
    bool is_calm = poll_until(no_thread_is_reading, NULL, NS_PER_S);
    array_for_each (plugin, &agent_plugins)
        if (plugin->is_running)
            take_step(plugin, end_plugin, METRIHOST_LOSS);
    array_for_each (plugin, &agent_plugins)
        if (is_calm && plugin->driver.initialize_called)
            take_step(plugin, finalize_plugin, METRIHOST_WARNING);
    close_rings();
}

static void end_plugins_on_own_stack(void)
{
    if (this_thread() && this_thread()->is_stopped)
        thread_state()->thread = NULL; /* it dates from before an exec that failed */
    struct plugin_stack *stack = this_thread() ? this_thread()->stack : plugin_stack_new();
    if (this_thread())
        ticker_stop(&this_thread()->timer);
    if (stack)
        plugin_stack_call(stack, end_plugins);
    else
        end_plugins();
}

/* A thread that hangs in add_counter holds the lock for good. */
static bool lock_for_end(void)
{
    uint64_t timeout = agent->plan.timeout_ns ? agent->plan.timeout_ns : UINT32_MAX * NS_PER_S;
    struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + timeout);
    return pthread_mutex_timedlock(&process.lock, &deadline) == 0;
}

static bool process_end(enum process_ending ending)
{
    struct program_state saved;
    if (!core_enter(&saved))
        return false;
    bool is_locked = lock_for_end(), ends = is_locked && agent->pid;
    if (ends) {
        process.ending = ending;
        end_plugins_on_own_stack();
        agent->pid = 0;
        thread_state()->thread = NULL;
    }
    if (is_locked)
        pthread_mutex_unlock(&process.lock);
    agent_leave(agent, &saved);
    return ends;
}

__attribute__((visibility("default"))) const struct core metrihost_agent_core = {
    .load = process_load,
    .begin = process_begin,
    .abandon = process_abandon,
    .end = process_end,
    .can_follow_fork = process_can_follow_fork,
    .follow_fork = process_follow_fork,
    .disown = plugin_threads_delete_keys,
    .begin_thread = process_begin_thread,
    .end_thread = process_end_thread,
    .expect_threads = plugin_threads_enable_locks,
    .keep_ticking = ticker_install,
    .tick_if_overdue = thread_tick_if_overdue,
    .read_boundary = thread_read_boundary,
};
