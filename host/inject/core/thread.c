#include "inject/core/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/link.h"
#include "inject/core/ticker.h"

/* After a reading, the thread gets this many times as long to itself. */
enum { REST_FACTOR = 4 };
/* User time alone drives the timer, so it ticks more often than readings are due. */
enum { TICKS_AN_INTERVAL = 4 };
/* Regions can store samples far faster than ticks do. */
enum { BOUNDARY_RING_CAPACITY = 512 * 1024 };

struct agent_thread *thread_new(enum link_kind kind)
{
    size_t capacity = CHANNEL_MIN_CAPACITY;
    array_for_each (plugin, &agent_plugins)
        if (plugin->at_boundaries)
            capacity = BOUNDARY_RING_CAPACITY;
    struct agent_thread *thread =
        calloc(1, sizeof *thread + agent_plugins.count * sizeof *thread->counters);
    if (!thread)
        return NULL;
    thread->timer = TICKER_NONE;
    thread->status = link_open(kind, &thread->channel, capacity, sizeof *thread->status);
    if (thread->status && (thread->stack = plugin_stack_new()))
        return thread;
    free(thread);
    return NULL;
}

/* The counters that the thread reads itself, or NULL. Also notes whose turn it is. */
static struct counters *turn_to(struct agent_thread *thread, const struct agent_plugin *plugin)
{
    atomic_store_explicit(&thread->status->plugin, plugin->index, memory_order_relaxed);
    return agent_plugin_is_postponed(plugin) ? NULL : thread->counters[plugin->index];
}

static void send_name(struct agent_thread *thread, struct counters *counters)
{
    if (counters && counters->stream_count)
        channel_name(counters->channel, counters->streams[0].id, thread->name);
}

static void update_name(struct agent_thread *thread)
{
    char name[sizeof thread->name] = "";
    if (prctl(PR_GET_NAME, name) < 0 || strcmp(name, thread->name) == 0)
        return;
    memcpy(thread->name, name, sizeof name);
    array_for_each (plugin, &agent_plugins)
        send_name(thread, turn_to(thread, plugin));
}

/* A bundled plugin usually counts from exec on, so users must be told when it does not. */
static void mark_missing_start(const struct counters *counters)
{
    array_for_each (each, counters)
        if (each->metric->properties.mode <= SCOREP_METRIC_MODE_ACCUMULATED_NEXT)
            channel_mark(counters->channel, each->id, METRIHOST_MARK_PARTIAL,
                         "counted inside the command, so each process's start-up is left out");
}

void thread_add_counters(struct agent_thread *thread, struct agent_plugin *plugin)
{
    prctl(PR_GET_NAME, thread->name);
    bool is_own = agent_plugin_is_per_thread(plugin) && !agent_plugin_is_postponed(plugin);
    struct counters *counters = is_own ? calloc(1, sizeof *counters) : process_new_counters(plugin);
    if (agent_plugin_is_per_thread(plugin))
        thread->counters[plugin->index] = counters;
    else
        plugin->process_counters = counters;
    if (!counters) {
        thread->status->unmeasured++;
        return;
    }
    *counters = (struct counters){
        .driver = &plugin->driver,
        .channel = is_own ? &thread->channel : counters->channel,
        .scope = plugin->driver.plugin.info.run_per,
        .pid = link_task_id(getpid()),
        .tid = link_task_id(thread->tid),
        .activity = &thread->status->activity,
        .must_go_on = !agent->plan.may_refuse,
    };
    thread->status->plugin = plugin->index;
    if (counters_add(counters, false))
        agent_plugin_report_failure(plugin, &thread->channel);
    agent_plugin_drop_shared_energy(counters);
    counters_open(counters);
    if (plugin->asked_for_agent && plugin->at_ticks && counters->tid == counters->pid)
        mark_missing_start(counters);
    send_name(thread, counters);
}

static uint64_t tick_period(void)
{
    return MAX(agent->plan.interval_ns / TICKS_AN_INTERVAL, NS_PER_MS);
}

void thread_start(struct agent_thread *thread)
{
    bool wants_ticks = false;
    array_for_each (plugin, &agent_plugins)
        wants_ticks |= plugin->at_ticks && !agent_plugin_is_postponed(plugin) &&
                       (thread->counters[plugin->index] || plugin->process_counters);
    thread->next_due_cpu_ns = thread->next_tick = UINT64_MAX;
    if (wants_ticks && agent->plan.interval_ns) {
        thread->next_due_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) + agent->plan.interval_ns;
        thread->next_tick = clock_coarse_now() + tick_period();
        agent->use_signal_stack(plugin_stack_for_signals(thread->stack));
        thread->timer = ticker_start(tick_period());
    }
    array_for_each (plugin, &agent_plugins) {
        struct counters *counters = turn_to(thread, plugin);
        if (counters)
            counters_read(counters, METRIHOST_READING_FIRST, clock_now());
    }
}

bool thread_begin_reading(struct agent_thread *thread)
{
    /* Both are sequentially consistent, as are process_end's store and load in the other order. */
    thread->is_reading = true;
    if (thread->is_stopped)
        thread_end_reading(thread);
    return thread->is_reading;
}

void thread_end_reading(struct agent_thread *thread)
{
    atomic_store_explicit(&thread->is_reading, false, memory_order_release);
}

/* How many readings have fallen due since the last call. */
static uint64_t take_due_readings(struct agent_thread *thread)
{
    if (thread->next_due_cpu_ns == UINT64_MAX)
        return 0;
    uint64_t cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (cpu < thread->next_due_cpu_ns)
        return 0;
    uint64_t due = (cpu - thread->next_due_cpu_ns) / agent->plan.interval_ns + 1;
    thread->next_due_cpu_ns += due * agent->plan.interval_ns;
    return due;
}

static void read_tick(void)
{
    struct agent_thread *thread = thread_state()->thread;
    if (thread->must_finish) {
        thread_finish(thread);
        return;
    }
    uint64_t missed = take_due_readings(thread) - 1, start = clock_now();
    array_for_each (plugin, &agent_plugins) {
        struct counters *counters = turn_to(thread, plugin);
        if (!counters || !plugin->at_ticks)
            continue;
        counters_count_missed(counters, missed);
        counters_read(counters, METRIHOST_READING_TICK, clock_now());
    }
    update_name(thread);
    process_tick(missed);
    uint64_t end = clock_now();
    thread->rest_until = end + REST_FACTOR * (end - start);
}

static bool reading_is_due(struct agent_thread *thread)
{
    if (thread->must_finish)
        return !thread->has_finished;
    thread->next_tick = clock_coarse_now() + tick_period();
    return clock_now() >= thread->rest_until &&
           clock_read(CLOCK_THREAD_CPUTIME_ID) >= thread->next_due_cpu_ns;
}

void thread_tick(void)
{
    struct agent_thread *thread = thread_state()->thread;
    struct program_state saved;
    if (!thread || thread->is_stopped || !core_enter(&saved))
        return;
    /* After vfork, the child runs on its parent's thread. */
    if (reading_is_due(thread) && agent->pid == getpid() && thread_begin_reading(thread)) {
        plugin_stack_call_undisturbed(thread->stack, read_tick);
        thread_end_reading(thread);
    }
    agent_leave(agent, &saved);
}

void thread_tick_if_overdue(void)
{
    const struct agent_thread *thread = thread_state()->thread;
    if (!thread->is_stopped && clock_coarse_now() >= thread->next_tick)
        thread_tick();
}

void thread_read_last(struct agent_thread *thread)
{
    uint64_t due = take_due_readings(thread);
    array_for_each (plugin, &agent_plugins) {
        struct counters *counters = turn_to(thread, plugin);
        if (!counters)
            continue;
        counters_count_missed(counters, plugin->at_ticks && due ? due - 1 : 0);
        counters_read(counters, METRIHOST_READING_LAST, clock_now());
    }
    update_name(thread);
}

void thread_close(struct agent_thread *thread, const struct agent_plugin *plugin, bool ends_process,
                  uint16_t end_flags)
{
    struct counters *counters = thread->counters[plugin->index];
    if (counters && !turn_to(thread, plugin)) {
        send_name(thread, counters);
        if (!ends_process)
            counters->thread_end = clock_now();
    } else if (counters) {
        counters_close(counters, end_flags);
        counters_free(counters);
        free(counters);
    }
    thread->counters[plugin->index] = NULL;
}

void thread_finish(struct agent_thread *thread)
{
    thread_read_last(thread);
    array_for_each (plugin, &agent_plugins)
        if (!agent_plugin_is_postponed(plugin))
            thread_close(thread, plugin, false, END_THREAD_GONE);
    thread->has_finished = true;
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

static size_t count_boundary_metrics(const struct agent_plugin *plugin, unsigned flags)
{
    bool can_be_read =
        agent_plugin_is_per_thread(plugin) && !plugin_is_async(&plugin->driver.plugin);
    if (can_be_read && (plugin->at_boundaries || flags & BOUNDARY_ALL))
        return plugin->driver.metric_count;
    return 0;
}

size_t thread_read_boundary(uint64_t time, unsigned flags, struct boundary_value *values,
                            size_t most)
{
    struct agent_thread *thread = thread_state()->thread;
    struct program_state saved;
    bool has_entered = most && thread && core_enter(&saved);
    bool may_read = has_entered && thread_begin_reading(thread);
    size_t count = 0;
    array_for_each (plugin, &agent_plugins) {
        size_t first = count, own_count = count_boundary_metrics(plugin, flags);
        for (size_t i = 0; i < own_count; i++, count++)
            if (count < most)
                values[count] = (struct boundary_value){&plugin->driver.metrics[i].properties};
        size_t end = count < most ? count : most;
        struct counters *counters = may_read && first < end ? turn_to(thread, plugin) : NULL;
        if (counters)
            read_boundary(counters, time, flags, values + first, end - first);
    }
    if (may_read)
        thread_end_reading(thread);
    if (has_entered)
        agent_leave(agent, &saved);
    return count;
}
