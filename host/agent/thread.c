#include "agent/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/aside.h"
#include "agent/here.h"
#include "agent/next.h"
#include "agent/process.h"
#include "agent/resident.h"
#include "agent/ticker.h"
#include "base/clock.h"
#include "link/boundary.h"
#include "link/link.h"
#include "plugin/collect.h"

/* After a reading, the thread gets this many times as long to itself. */
enum { REST_FACTOR = 4 };
/* User time alone drives the timer, so it ticks more often than readings are due. */
enum { TICKS_AN_INTERVAL = 4 };
/* Regions can store samples far faster than ticks do. */
enum { BOUNDARY_RING_CAPACITY = 512 * 1024 };

struct thread *thread_new(enum link_kind kind, struct aside *aside)
{
    size_t capacity = CHANNEL_MIN_CAPACITY;
    array_for_each (resident, &plan.residents)
        if (resident->at_boundaries)
            capacity = BOUNDARY_RING_CAPACITY;
    struct thread *thread =
        calloc(1, sizeof *thread + plan.residents.count * sizeof *thread->counters);
    if (!thread)
        return NULL;
    thread->timer = TICKER_NONE;
    thread->status = link_open(kind, &thread->channel, capacity, sizeof *thread->status);
    if (thread->status && (thread->aside = aside ?: aside_new()))
        return thread;
    free(thread);
    return NULL;
}

/* The counters that the thread reads itself, or NULL. Also notes whose turn it is. */
static struct counters *turn_to(struct thread *thread, const struct resident *resident)
{
    atomic_store_explicit(&thread->status->plugin, resident->index, memory_order_relaxed);
    return resident_is_postponed(resident) ? NULL : thread->counters[resident->index];
}

static void send_name(struct thread *thread, struct counters *counters)
{
    if (counters && counters->stream_count)
        channel_name(counters->channel, counters->streams[0].id, thread->name);
}

static void update_name(struct thread *thread)
{
    char name[sizeof thread->name] = "";
    if (prctl(PR_GET_NAME, name) < 0 || strcmp(name, thread->name) == 0)
        return;
    memcpy(thread->name, name, sizeof name);
    array_for_each (resident, &plan.residents)
        send_name(thread, turn_to(thread, resident));
}

/* Its events are otherwise counted from exec on, and users take its totals for such. */
static void mark_missing_start(const struct counters *counters)
{
    for (const struct counter *each = counters->items; each < counters->items + counters->count;
         each++)
        if (each->metric->properties.mode <= SCOREP_METRIC_MODE_ACCUMULATED_NEXT)
            channel_note(counters->channel, each->id, NOTE_PARTIAL, 0,
                         "counted inside the command, so each process's start-up is left out");
}

static struct counters *add_counters(struct thread *thread, struct resident *resident)
{
    struct counters *counters =
        resident_is_postponed(resident) ? process_postpone(resident) : calloc(1, sizeof *counters);
    if (!counters)
        return NULL;
    *counters = (struct counters){
        .driver = &resident->driver,
        .channel = resident_is_postponed(resident) ? counters->channel : &thread->channel,
        .scope = resident_is_per_thread(resident) ? STREAM_OF_THREAD : STREAM_OF_PROCESS,
        .pid = getpid(),
        .tid = (pid_t)syscall(SYS_gettid),
        .activity = &thread->status->activity,
        .must_go_on = !plan.may_refuse,
    };
    thread->status->plugin = resident->index;
    if (counters_add(counters, false))
        resident_report_failure(resident, &thread->channel);
    counters_open(counters);
    if (resident->asked_for_agent && resident->at_ticks && counters->tid == counters->pid)
        mark_missing_start(counters);
    send_name(thread, counters);
    return counters;
}

void thread_add_counters(struct thread *thread, struct resident *resident)
{
    prctl(PR_GET_NAME, thread->name);
    thread->counters[resident->index] = add_counters(thread, resident);
    thread->status->unmeasured += !thread->counters[resident->index];
}

static uint64_t tick_period(void)
{
    return MAX(plan.interval_ns / TICKS_AN_INTERVAL, NS_PER_MS);
}

void thread_start(struct thread *thread)
{
    bool wants_ticks = false;
    array_for_each (resident, &plan.residents)
        wants_ticks |= resident->at_ticks && turn_to(thread, resident);
    thread->next_due_cpu_ns = thread->next_tick = UINT64_MAX;
    if (wants_ticks && plan.interval_ns) {
        thread->next_due_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) + plan.interval_ns;
        thread->next_tick = clock_now() + tick_period();
        thread->timer = ticker_start(tick_period());
    }
    array_for_each (resident, &plan.residents) {
        struct counters *counters = turn_to(thread, resident);
        if (counters)
            counters_read(counters, METRIHOST_READING_FIRST, clock_now());
    }
}

bool thread_begin_reading(struct thread *thread)
{
    /* Both are sequentially consistent, as are process_end's store and load in the other order. */
    thread->is_reading = true;
    if (thread->is_stopped)
        thread_end_reading(thread);
    return thread->is_reading;
}

void thread_end_reading(struct thread *thread)
{
    atomic_store_explicit(&thread->is_reading, false, memory_order_release);
}

/* How many readings have fallen due since the last call. */
static uint64_t take_due_readings(struct thread *thread)
{
    if (thread->next_due_cpu_ns == UINT64_MAX)
        return 0;
    uint64_t cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (cpu < thread->next_due_cpu_ns)
        return 0;
    uint64_t due = (cpu - thread->next_due_cpu_ns) / plan.interval_ns + 1;
    thread->next_due_cpu_ns += due * plan.interval_ns;
    return due;
}

static void read_tick(void)
{
    struct thread *thread = here.thread;
    uint64_t missed = take_due_readings(thread) - 1, start = clock_now();
    array_for_each (resident, &plan.residents) {
        struct counters *counters = turn_to(thread, resident);
        if (!counters || !resident->at_ticks)
            continue;
        counters_count_missed(counters, missed);
        counters_read(counters, METRIHOST_READING_TICK, clock_now());
    }
    update_name(thread);
    uint64_t end = clock_now();
    thread->rest_until = end + REST_FACTOR * (end - start);
}

static bool reading_is_due(struct thread *thread)
{
    uint64_t now = clock_now();
    thread->next_tick = now + tick_period();
    return now >= thread->rest_until &&
           clock_read(CLOCK_THREAD_CPUTIME_ID) >= thread->next_due_cpu_ns;
}

void thread_tick(void)
{
    struct thread *thread = here.thread;
    struct visit visit;
    if (!here_enter(&visit))
        return;
    here.tick_is_pending = false;
    /* After vfork, the child runs on its parent's thread. */
    if (thread && reading_is_due(thread) && process_is_measured() && thread_begin_reading(thread)) {
        aside_call_undisturbed(thread->aside, read_tick);
        thread_end_reading(thread);
    }
    here_leave(&visit);
}

bool thread_is_overdue(void)
{
    const struct thread *thread = here.thread;
    return thread && !here.is_in_agent && clock_now() >= thread->next_tick;
}

void thread_read_last(struct thread *thread)
{
    uint64_t due = take_due_readings(thread);
    array_for_each (resident, &plan.residents) {
        struct counters *counters = turn_to(thread, resident);
        if (!counters)
            continue;
        counters_count_missed(counters, resident->at_ticks && due ? due - 1 : 0);
        counters_read(counters, METRIHOST_READING_LAST, clock_now());
    }
    update_name(thread);
}

void thread_close(struct thread *thread, const struct resident *resident, bool ends_process,
                  uint16_t end_flags)
{
    struct counters *counters = thread->counters[resident->index];
    if (counters && !turn_to(thread, resident)) {
        send_name(thread, counters);
        if (!ends_process && resident_is_per_thread(resident))
            counters->thread_end = clock_now();
    } else if (counters) {
        /* Without its first thread a process goes on unread, so its stream gets no end. */
        if (ends_process || resident_is_per_thread(resident))
            counters_close(counters, end_flags);
        else if (plugin_is_async(&resident->driver.plugin))
            collect_samples(counters);
        counters_free(counters);
        free(counters);
    }
    thread->counters[resident->index] = NULL;
}

static void read_boundary(struct counters *counters, uint64_t time, unsigned flags,
                          struct boundary_value *values, size_t most)
{
    counters_read_boundary(counters, time, flags & BOUNDARY_STORE);
    for (size_t i = 0; i < counters->count; i++) {
        size_t index = (size_t)(counters->items[i].metric - counters->driver->metrics);
        if (index < most) {
            values[index].bits = counters->values[i];
            values[index].is_read = !(counters->flags[i] & METRIHOST_VALUE_MISSING);
        }
    }
}

STAND_IN(size_t, metrihost_agent_read_1, uint64_t time, unsigned flags,
         struct boundary_value *values, size_t most)
{
    process_start_once();
    struct thread *thread = here.thread;
    struct visit visit;
    bool has_entered = most && thread && here_enter(&visit);
    bool may_read = has_entered && thread_begin_reading(thread);
    size_t count = 0;
    array_for_each (resident, &plan.residents) {
        if (!resident->at_boundaries && !(flags & BOUNDARY_ALL))
            continue;
        size_t first = count;
        for (size_t i = 0; i < resident->boundary_metric_count; i++, count++)
            if (count < most)
                values[count] = (struct boundary_value){&resident->boundary_metrics[i].properties};
        size_t end = count < most ? count : most;
        struct counters *counters = may_read && first < end ? turn_to(thread, resident) : NULL;
        if (counters)
            read_boundary(counters, time, flags, values + first, end - first);
    }
    if (may_read)
        thread_end_reading(thread);
    if (has_entered)
        here_leave(&visit);
    return count;
}
