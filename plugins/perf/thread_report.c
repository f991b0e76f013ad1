/* What the host is told of each thread. */
#include "thread_table.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

void thread_table_clear_sums(struct thread_table *table, bool unread)
{
    for (size_t i = 0; i < table->event_count; i++)
        table->sums[i] = (struct event_sum){.unread = unread};
}

void thread_table_set_sum(struct thread_table *table, size_t event,
                          const struct event_reading *reading)
{
    table->sums[event] = (struct event_sum){.unread = reading->parts == 0};
    scaling_add(&(struct scaling){0}, reading, table->totals->plan->events[event], true,
                &table->sums[event]);
}

void thread_report(struct thread_table *table, struct counted_thread *thread,
                   const struct event_sum *sums, uint64_t time, bool is_end)
{
    const struct metrihost_host *host = table->host;
    for (size_t i = 0; i < table->event_count; i++) {
        table->values[i] = sum_value(&sums[i], table->totals->plan->events[i], &table->flags[i]);
        if (sums[i].fall && !is_end)
            table->flags[i] = METRIHOST_VALUE_MISSING;
    }
    thread->latest = MAX(time, thread->latest);
    (is_end ? host->thread_end : host->thread_values)(host, thread->handle, thread->latest,
                                                      table->values, table->flags);
}

/* A task's time_enabled passes only while it runs. */
static bool has_run(const struct thread_table *table, const struct counted_thread *thread)
{
    for (size_t i = 0; i < table->event_count; i++) {
        const struct event_sum *now = &table->sums[i], *before = &thread->timeline_sums[i];
        if (now->enabled_ns != before->enabled_ns || now->count != before->count ||
            now->unread != before->unread)
            return true;
    }
    return false;
}

/* The ticks of a sleep are left out but for its last, which keeps the next count out of it. */
void thread_report_idle_time(struct thread_table *table, struct counted_thread *thread)
{
    uint64_t until = MIN(thread->idle_until, thread_end_time(thread, UINT64_MAX));
    if (until > thread->latest)
        thread_report(table, thread, thread->timeline_sums, until, false);
    thread->idle_until = 0;
}

void thread_report_tick(struct thread_table *table, struct counted_thread *thread, uint64_t now)
{
    timelines_sum(&table->timelines, thread->timeline, false, table->sums);
    if (thread->was_ticked && !has_run(table, thread)) {
        thread->idle_until = now;
        return;
    }
    thread_report_idle_time(table, thread);
    thread_report(table, thread, table->sums, now, false);
    memcpy(thread->timeline_sums, table->sums, table->event_count * sizeof *table->sums);
    thread->was_ticked = true;
}

/* A thread's exit counts exceed its timeline by what it did before the timeline was opened. */
void thread_report_head_start(struct thread_table *table, const struct counted_thread *thread)
{
    for (size_t i = 0; i < table->event_count; i++) {
        const struct event_sum *timeline_sums = &thread->timeline_sums[i];
        uint64_t all = thread->exit_counts[i].raw.count;
        bool known = !timeline_sums->unread && !timeline_sums->scaled &&
                     !table->timelines.followed[i]->scale;
        table->values[i] = known && all > timeline_sums->count ? all - timeline_sums->count : 0;
        table->flags[i] = METRIHOST_VALUE_MISSING | METRIHOST_VALUE_HEAD_START;
    }
    table->host->thread_values(table->host, thread->handle, thread->latest, table->values,
                               table->flags);
}

void thread_set_name(const struct thread_table *table, struct counted_thread *thread,
                     const char *name)
{
    snprintf(thread->name, sizeof thread->name, "%s", name);
    table->host->thread_name(table->host, thread->handle, thread->name);
}

/* The first values are those in table->sums. */
void thread_begin(struct thread_table *table, struct counted_thread *thread, uint64_t time,
                  const char *name)
{
    thread->handle = table->host->thread_begin(table->host, thread->pid, thread->tid, time);
    if (*name)
        thread_set_name(table, thread, name);
    thread_report(table, thread, table->sums, time, false);
}

void thread_close_timeline(struct thread_table *table, struct counted_thread *thread)
{
    if (!thread->timeline)
        return;
    thread_report_idle_time(table, thread);
    counter_set_fetch(thread->timeline);
    timelines_sum(&table->timelines, thread->timeline, true, thread->timeline_sums);
    counter_sets_close(&table->timelines.sets, thread->timeline);
    thread->timeline = NULL;
    thread->had_timeline = true;
}

/* Ends it with table->sums, but not below its timeline, which is another counter. */
void thread_end_exact(struct thread_table *table, struct counted_thread *thread, uint64_t now)
{
    thread_close_timeline(table, thread);
    for (size_t i = 0; thread->was_ticked && i < table->event_count; i++)
        table->sums[i].count = MAX(table->sums[i].count, thread->timeline_sums[i].count);
    thread_report(table, thread, table->sums, thread_end_time(thread, now), true);
    thread_drop(table, thread);
}

/* Sets table->sums, and `exit_counts` in their place. Returns how many events are CPU times. */
static size_t add_head_to_cpu_times(struct thread_table *table, struct counted_thread *thread,
                                    uint64_t now)
{
    uint64_t head = thread->head.ns, since = thread->head.running_since;
    if (since && !thread->had_timeline && !thread->exit_time)
        head += now - MIN(now, since);
    size_t count = 0;
    for (size_t i = 0; i < table->event_count; i++) {
        thread->exit_counts[i].raw.count = 0;
        if (!event_is_cpu_time(table->totals->plan->events[i]) || thread->timeline_sums[i].unread)
            continue;
        thread->exit_counts[i].raw.count = head + thread->timeline_sums[i].count;
        table->sums[i] = (struct event_sum){.count = thread->exit_counts[i].raw.count};
        count++;
    }
    if (thread->was_ticked)
        thread_report_head_start(table, thread);
    return count;
}

/* Gives the timeline's last values, then totals. The host marks a missing one as partial. */
void thread_end_inexact(struct thread_table *table, struct counted_thread *thread, uint64_t now)
{
    thread_close_timeline(table, thread);
    if (thread->had_timeline)
        thread_report(table, thread, thread->timeline_sums, thread_end_time(thread, now), false);
    thread_table_clear_sums(table, true);
    size_t whole = thread->head.is_known ? add_head_to_cpu_times(table, thread, now) : 0;
    thread_report(table, thread, table->sums, thread_end_time(thread, now), true);
    if (whole < table->event_count) {
        ++*(thread->exit_time ? &table->without_exit_counts : &table->outliving);
        table->with_cpu_time += whole > 0;
    }
    thread_drop(table, thread);
}

static void warn_of_inexact(const struct thread_table *table, size_t count, const char *cause)
{
    const struct metrihost_host *host = table->host;
    bool have_cpu_time = table->with_cpu_time == table->outliving + table->without_exit_counts;
    char text[320];
    snprintf(text, sizeof text,
             "%s: the totals of %zu of them lack their first milliseconds, or are unknown. %s "
             "totals are whole",
             cause, count, have_cpu_time ? "Their CPU times and the run's" : "The run's");
    if (count > 0)
        host->problem(host, METRIHOST_WARNING, text);
}

void thread_table_report_problems(const struct thread_table *table)
{
    const struct metrihost_host *host = table->host;
    if (table->lost) {
        host->problem(host, METRIHOST_LOSS,
                      "threads started or ended faster than their records could be taken: some "
                      "threads or their totals are missing. The run's totals are whole");
    } else {
        warn_of_inexact(table, table->outliving, "threads were still running at the end");
        warn_of_inexact(table, table->without_exit_counts,
                        "the kernel did not hand over the counts of threads as they exited (most "
                        "from Linux 5.13 to 6.18 never do)");
    }
    if (table->timelines.why_some_lack[0])
        host->problem(host, METRIHOST_WARNING, table->timelines.why_some_lack);
    if (table->timelines.lacks_hardware)
        host->problem(host, METRIHOST_NOTE,
                      "threads have no timelines of the hardware events, which would take twice "
                      "the counters: count fewer to get them");
}
