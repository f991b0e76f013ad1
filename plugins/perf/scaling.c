#include "scaling.h"

#include <sys/param.h>

/* A rate taken over less than this is too noisy to stand for the time around it. */
enum { SHORTEST_BASIS_NS = 1000000 };

/* A task runs on while its groups are read one by one, which hides some of the time it missed. */
enum { READ_SKEW_NS = 1000000 };

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

void raw_add(struct raw_count *raw, const struct raw_count *other)
{
    raw->count += other->count;
    raw->enabled_ns += other->enabled_ns;
    raw->running_ns += other->running_ns;
}

void raw_subtract(struct raw_count *raw, const struct raw_count *other)
{
    bool always_ran = raw->running_ns >= raw->enabled_ns;
    raw->count = excess(raw->count, other->count);
    raw->enabled_ns = excess(raw->enabled_ns, other->enabled_ns);
    raw->running_ns = always_ran ? raw->enabled_ns : excess(raw->running_ns, other->running_ns);
}

void reading_add(struct event_reading *reading, const struct raw_count *raw, bool of_task)
{
    uint64_t enabled_ns = reading->raw.enabled_ns;
    raw_add(&reading->raw, raw);
    /* Each of a task's groups has its whole time_enabled. All were enabled in the shortest. */
    if (of_task && reading->parts > 0)
        reading->raw.enabled_ns = MIN(enabled_ns, raw->enabled_ns);
    reading->of_task = of_task;
    reading->parts++;
}

/* Before Linux 6.2, hardware and software events have separate contexts, whose clocks differ. */
void reading_correct_time(struct event_reading *reading, uint64_t task_ns)
{
    const uint64_t tolerance_parts = 50;
    struct raw_count *raw = &reading->raw;
    bool has_waited = task_ns > raw->running_ns + raw->running_ns / tolerance_parts;
    if (reading->parts > 0)
        raw->enabled_ns = MAX(raw->enabled_ns, has_waited ? task_ns : raw->running_ns);
}

static uint64_t idle_ns(const struct raw_count *raw)
{
    return excess(raw->enabled_ns, raw->running_ns);
}

/*
 * Each stretch is scaled by its own rate. Scaling the whole count afresh at each reading would
 * make it fall whenever the rate does.
 */
static void settle(struct scaling *scaling, const struct raw_count *raw, bool last)
{
    uint64_t unsettled_ns = excess(idle_ns(raw), idle_ns(&scaling->settled));
    uint64_t count = excess(raw->count, scaling->settled.count);
    uint64_t basis_ns = excess(raw->running_ns, scaling->settled.running_ns);
    if (unsettled_ns > 0 && basis_ns < SHORTEST_BASIS_NS) {
        if (!last || raw->running_ns == 0)
            return;
        count = raw->count;
        basis_ns = raw->running_ns;
    }
    if (unsettled_ns > 0)
        scaling->uncounted += (uint64_t)((double)count * unsettled_ns / basis_ns + 0.5);
    scaling->settled = *raw;
}

void scaling_excuse(struct scaling *scaling, const struct event_reading *reading)
{
    scaling->excused_ns = idle_ns(&reading->raw);
    if (scaling->excused_ns && reading->parts > 1)
        scaling->excused_ns += READ_SKEW_NS;
}

void scaling_add(struct scaling *scaling, const struct event_reading *reading,
                 const struct event *event, bool last, struct event_sum *sum)
{
    struct raw_count excused = reading->raw;
    const struct raw_count *raw = &excused;
    excused.enabled_ns -= idle_ns(raw) - excess(idle_ns(raw), scaling->excused_ns);
    sum->unread |= reading->unread;
    if (reading->unread || event->is_level) {
        sum->count += raw->count;
        return;
    }
    /* Time on the other kind of core looks like multiplexing, but nothing happened in it. */
    bool may_scale = !(reading->of_task && event_misses_cores(event));
    /* A top-down count that went below zero. */
    uint64_t count = raw->count > INT64_MAX ? 0 : raw->count;
    sum->fall +=
        count == raw->count ? excess(scaling->highest, count) : scaling->highest - raw->count;
    if (count >= scaling->highest) {
        scaling->highest = count;
        if (may_scale && count == raw->count)
            settle(scaling, raw, last);
    }
    sum->count += count + scaling->uncounted;
    sum->enabled_ns += raw->enabled_ns;
    sum->running_ns += raw->enabled_ns - idle_ns(raw);
    sum->scaled |= may_scale && idle_ns(raw) > 0;
}

bool sum_never_ran(const struct event_sum *sum)
{
    return sum->scaled && sum->running_ns == 0;
}

uint64_t sum_value(const struct event_sum *sum, const struct event *event, uint8_t *flags)
{
    *flags = sum->unread || sum_never_ran(sum) ? METRIHOST_VALUE_MISSING
             : sum->scaled                     ? METRIHOST_VALUE_SCALED
                                               : 0;
    return event->scale ? metrihost_double_bits((double)sum->count * event->scale) : sum->count;
}
