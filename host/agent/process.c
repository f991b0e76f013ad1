#include "agent/process.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/aside.h"
#include "agent/descriptors.h"
#include "agent/here.h"
#include "agent/next.h"
#include "agent/patience.h"
#include "agent/resident.h"
#include "agent/safe_points.h"
#include "agent/thread.h"
#include "agent/ticker.h"
#include "base/clock.h"
#include "link/link.h"

enum { POSTPONED_RING_CAPACITY = 512 * 1024, EXIT_REFUSED = 125 };

struct postponed {
    STAILQ_ENTRY(postponed) link;
    struct counters counters;
};

static struct process {
    _Atomic pid_t pid; /* 0 unless it is measured */
    _Atomic int living_threads;
    struct agent_status *status; /* its first thread's */
    struct aside *spare_aside;   /* that of the parent's thread, after a fork */

    pthread_mutex_t lock;   /* for the rest, and so that one thread at a time adds counters */
    struct channel channel; /* for postponed counters; open while there are any */
    LIST_HEAD(, thread) threads, spare_threads;
    STAILQ_HEAD(, postponed) postponed;
    enum process_ending ending;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Its destructor sees the first thread's pthread_exit. */
static pthread_key_t first_thread_key;

bool process_is_measured(void)
{
    return process.pid == getpid();
}

void process_count_unmeasured(void)
{
    if (process.status)
        process.status->unmeasured++;
}

bool process_is_stowaway(void)
{
    return process.pid && !process_is_measured();
}

struct counters *process_postpone(const struct resident *resident)
{
    struct postponed *postponed = calloc(1, sizeof *postponed);
    if (!postponed || (STAILQ_EMPTY(&process.postponed) &&
                       !link_open(LINK_RECORDS, &process.channel, POSTPONED_RING_CAPACITY, 0))) {
        free(postponed);
        return NULL;
    }
    STAILQ_INSERT_TAIL(&process.postponed, postponed, link);
    process.status->undelivered |= 1U << resident->index;
    postponed->counters.channel = &process.channel;
    return &postponed->counters;
}

/* The activity that shows a call: a step may go through the process's or this thread's. */
static struct activity *current_activity(void)
{
    struct activity *own = here.thread ? &here.thread->status->activity : NULL;
    return own && own->callback != CALLBACK_NONE ? own : &process.status->activity;
}

/* Storing its samples is our work, however long that takes. */
static bool plugin_is_to_blame(void)
{
    return current_activity()->callback != CALLBACK_RESULT_OF_GET_ALL_VALUES;
}

/* Calls `step`, and gives the plugin up if it hangs. */
static void take_step(struct resident *resident, void (*step)(void *), enum metrihost_severity cost)
{
    process.status->plugin = resident->index;
    if (ticker_call_limited(step, resident, plan.timeout_ns, plugin_is_to_blame))
        return;
    char text[256];
    snprintf(text, sizeof text,
             "the plugin hung for %g s (--plugin-timeout) in %s, inside the command; %s",
             (double)plan.timeout_ns / NS_PER_S,
             callback_name(atomic_exchange(&current_activity()->callback, CALLBACK_NONE)),
             cost == METRIHOST_LOSS ? "what it had not delivered is lost"
                                    : "its data was already saved");
    if (!link_report(cost, resident->fields[PLAN_SOURCE], text))
        process_count_unmeasured();
    process.status->undelivered &= ~(1U << resident->index);
    resident->is_running = resident->driver.initialize_called = false;
    here.locks_held = 0;
}

static void start_resident(void *resident)
{
    resident_start(resident, &here.thread->channel, &process.status->activity);
}

/* The first thread also reads the per-process plugins. */
static void add_first_counters(void *resident)
{
    thread_add_counters(here.thread, resident);
}

static void synchronize_begin(void *argument)
{
    struct resident *resident = argument;
    driver_synchronize(&resident->driver, SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN);
}

static void begin_plugins(struct thread *thread)
{
    uint32_t held = descriptors_hold_low();
    array_for_each (resident, &plan.residents)
        take_step(resident, start_resident, METRIHOST_LOSS);
    array_for_each (resident, &plan.residents)
        if (resident->is_running)
            take_step(resident, add_first_counters, METRIHOST_LOSS);
    array_for_each (resident, &plan.residents) {
        if (resident->is_running)
            take_step(resident, synchronize_begin, METRIHOST_LOSS);
        if (!resident->is_running)
            thread->counters[resident->index] = NULL;
    }
    descriptors_release(held);
}

void process_begin(void)
{
    static bool is_surveyed;
    struct visit visit;
    if (!here_enter(&visit)) {
        process_count_unmeasured();
        return;
    }
    pthread_mutex_lock(&process.lock);
    LIST_INIT(&process.threads);
    LIST_INIT(&process.spare_threads);
    STAILQ_INIT(&process.postponed);
    struct thread *thread = here.thread = thread_new(LINK_AGENT_PROCESS, process.spare_aside);
    process.spare_aside = NULL;
    if (thread) {
        process.status = thread->status;
        LIST_INSERT_HEAD(&process.threads, thread, link);
        pthread_setspecific(first_thread_key, thread);
        begin_plugins(thread);
        if (!is_surveyed)
            safe_points_survey();
        is_surveyed = true;
        process.pid = getpid();
        thread_start(thread);
    } else {
        process_count_unmeasured();
    }
    pthread_mutex_unlock(&process.lock);
    here_leave(&visit);
}

void process_forget_parent(void)
{
    /* Its rings stay mapped: another thread may have been changing the lists. */
    process.pid = 0;
    process.living_threads = 1;
    process.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    process.spare_aside = here.thread ? here.thread->aside : NULL;
    here.thread = NULL;
    here.tick_is_pending = false;
}

static void exit_quickly(void)
{
    process_end(PROCESS_EXITS);
}

static void give_verdict(void)
{
    plan.may_refuse = false;
    struct link_message message = {.kind = LINK_VERDICT};
    if (plan.refusal)
        snprintf(message.text, sizeof message.text, "%s", plan.refusal);
    if (link_announce(&message) && plan.refusal) {
        process_end(PROCESS_EXITS);
        NEXT(_exit)(EXIT_REFUSED);
    }
}

void process_start_once(void)
{
    /* No lock: a process has one thread until our pthread_create has been here. */
    static bool has_started;
    struct visit visit;
    if (has_started || !here_enter(&visit))
        return;
    has_started = true;
    next_find_all();
    bool is_wanted = plan_read() && link_use_recorder(plan.link) &&
                     pthread_key_create(&first_thread_key, process_end_thread) == 0;
    if (is_wanted) {
        process.living_threads = 1;
        at_quick_exit(exit_quickly);
        if (plan.interval_ns)
            ticker_install(safe_points_tick);
    }
    here_leave(&visit);
    if (is_wanted)
        process_begin();
    if (is_wanted && plan.may_refuse)
        give_verdict();
}

static void start_thread(void)
{
    struct thread *thread = here.thread;
    array_for_each (resident, &plan.residents)
        if (resident->is_running && resident_is_per_thread(resident))
            thread_add_counters(thread, resident);
    thread->is_reading = true;
    pthread_mutex_unlock(&process.lock);
    thread_start(thread);
    thread_end_reading(thread);
}

void process_expect_threads(int count)
{
    process.living_threads += count;
}

static struct thread *find_thread(void)
{
    if (descriptors_are_short())
        return NULL;
    struct thread *thread = LIST_FIRST(&process.spare_threads);
    if (thread)
        LIST_REMOVE(thread, link);
    return thread ?: thread_new(LINK_AGENT_THREAD, NULL);
}

static bool any_is_per_thread(void)
{
    array_for_each (resident, &plan.residents)
        if (resident->is_running && resident_is_per_thread(resident))
            return true;
    return false;
}

void process_begin_thread(void)
{
    struct visit visit;
    if (!here_enter(&visit))
        return;
    pthread_mutex_lock(&process.lock);
    bool is_wanted = process.pid && any_is_per_thread();
    struct thread *thread = here.thread = is_wanted ? find_thread() : NULL;
    if (thread) {
        LIST_INSERT_HEAD(&process.threads, thread, link);
        aside_call(thread->aside, start_thread); /* which unlocks */
    } else {
        process.status->unmeasured += is_wanted;
        pthread_mutex_unlock(&process.lock);
    }
    here_leave(&visit);
}

static void end_thread(void)
{
    struct thread *thread = here.thread;
    if (!thread_begin_reading(thread))
        return;
    thread_read_last(thread);
    array_for_each (resident, &plan.residents)
        if (!resident_is_postponed(resident))
            thread_close(thread, resident, false, END_THREAD_GONE);
    thread_end_reading(thread);

    pthread_mutex_lock(&process.lock);
    if (!thread->is_stopped) {
        array_for_each (resident, &plan.residents)
            thread_close(thread, resident, false, END_THREAD_GONE);
        LIST_REMOVE(thread, link);
    }
    pthread_mutex_unlock(&process.lock);
}

void process_end_thread(void *unused)
{
    if (!process_is_measured())
        return;
    pthread_setspecific(first_thread_key, NULL); /* after a fork, both ways lead here */
    /* Now, or a plugin's own thread would keep the process alive after the program's last. */
    if (--process.living_threads == 0 && process_end(PROCESS_EXITS))
        return;
    struct thread *thread = here.thread;
    struct visit visit;
    if (!thread || !here_enter(&visit))
        return;
    ticker_stop(&thread->timer);
    aside_call(thread->aside, end_thread);
    here.thread = NULL;
    /* Only now that we are off its stack. */
    pthread_mutex_lock(&process.lock);
    if (!thread->is_stopped)
        LIST_INSERT_HEAD(&process.spare_threads, thread, link);
    pthread_mutex_unlock(&process.lock);
    here_leave(&visit);
}

static bool no_thread_is_reading(void *unused)
{
    for (struct thread *each = LIST_FIRST(&process.threads); each; each = LIST_NEXT(each, link))
        if (each->is_reading)
            return false;
    return true;
}

static void end_resident(void *argument)
{
    struct resident *resident = argument;
    uint16_t flags = process.ending == PROCESS_EXITS ? END_THREAD_GONE : 0;
    driver_synchronize(&resident->driver, SCOREP_METRIC_SYNCHRONIZATION_MODE_END);
    if (here.thread)
        thread_close(here.thread, resident, true, flags);
    for (struct postponed *each = STAILQ_FIRST(&process.postponed); each;
         each = STAILQ_NEXT(each, link)) {
        struct counters *counters = &each->counters;
        counters->activity = &process.status->activity;
        if (counters->driver == &resident->driver)
            counters_close(counters, counters->thread_end ? END_THREAD_GONE : flags);
    }
    process.status->undelivered &= ~(1U << resident->index);
}

static void finalize_resident(void *resident)
{
    driver_finalize_plugin(&((struct resident *)resident)->driver);
}

static void close_rings(void)
{
    for (struct thread *each = LIST_FIRST(&process.threads); each; each = LIST_NEXT(each, link))
        if (!each->is_reading)
            ring_close(&each->channel.ring);
    for (struct thread *each = LIST_FIRST(&process.spare_threads); each;
         each = LIST_NEXT(each, link))
        ring_close(&each->channel.ring);
    if (!STAILQ_EMPTY(&process.postponed))
        ring_close(&process.channel.ring);
}

static void end_plugins(void)
{
    if (here.thread)
        thread_read_last(here.thread);
    /* Other threads are not woken for a last reading: that could fail their system calls. */
    for (struct thread *each = LIST_FIRST(&process.threads); each; each = LIST_NEXT(each, link))
        each->is_stopped = true;
    bool is_calm = patience_await(no_thread_is_reading, NULL);
    array_for_each (resident, &plan.residents)
        if (resident->is_running)
            take_step(resident, end_resident, METRIHOST_LOSS);
    array_for_each (resident, &plan.residents)
        if (is_calm && process.ending == PROCESS_EXITS && resident->driver.initialize_called)
            take_step(resident, finalize_resident, METRIHOST_WARNING);
    close_rings();
}

static void end_plugins_aside(void)
{
    if (here.thread)
        ticker_stop(&here.thread->timer);
    if (here.thread && here.thread->is_stopped)
        here.thread = NULL; /* it dates from before an exec that failed */
    struct aside *aside = here.thread ? here.thread->aside : aside_new();
    if (aside)
        aside_call(aside, end_plugins);
    else
        end_plugins();
}

/* A thread that hangs in add_counter holds the lock for good. */
static bool lock_for_end(void)
{
    struct timespec deadline =
        clock_timespec(clock_read(CLOCK_REALTIME) + (plan.timeout_ns ?: UINT32_MAX * NS_PER_S));
    return pthread_mutex_timedlock(&process.lock, &deadline) == 0;
}

bool process_end(enum process_ending ending)
{
    struct visit visit;
    if (!process_is_measured() || !here_enter(&visit))
        return false;
    bool is_locked = lock_for_end(), ends = is_locked && process.pid;
    if (ends) {
        process.ending = ending;
        end_plugins_aside();
        process.pid = 0;
        here.thread = NULL;
    }
    if (is_locked)
        pthread_mutex_unlock(&process.lock);
    here_leave(&visit);
    return ends;
}
