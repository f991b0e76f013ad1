/* The program's own counts and gauges. Each is a series of the thread that gives it. */
#include <errno.h>
#include <math.h>
#include <metrihost/helpers.h>
#include <metrihost/region.h>

#include "timeline.h"

static bool write_sample(struct caller *caller, struct call_value *latest, uint64_t time)
{
    uint64_t bits = metrihost_double_bits(latest->value);
    struct channel_sample sample = {.stream = latest->stream,
                                    .missed = latest->missed,
                                    .time = time,
                                    .count = 1,
                                    .values = &bits};
    if (!channel_sample(&caller->channel, &sample))
        return false;
    latest->time = 0;
    latest->missed = 0;
    return true;
}

void own_metrics_flush(struct caller *caller)
{
    for (uint32_t i = 0; i < caller->metric_count; i++) {
        struct call_value *latest = &caller->table->state.values[i];
        if (latest->time && !caller->metrics[i].is_gauge)
            write_sample(caller, latest, latest->time);
    }
}

static int add_metric(struct caller *caller, const char *text, const char *unit, bool is_gauge)
{
    if (caller->metric_count == CALL_MOST_VALUES)
        return caller_meets_limit(caller, LIMIT_METRICS);
    const struct metrihost_name *name = names_keep(text, strlen(text));
    if (!caller_wrote(caller, name))
        return -ENOMEM;
    SCOREP_Metric_Plugin_MetricProperties properties = {
        .name = (char *)text,
        .description = "Given by the program",
        .mode = is_gauge ? SCOREP_METRIC_MODE_ABSOLUTE_NEXT : SCOREP_METRIC_MODE_ACCUMULATED_START,
        .value_type = SCOREP_METRIC_VALUE_DOUBLE,
        .base = SCOREP_METRIC_BASE_DECIMAL,
        .unit = (char *)(unit ? unit : ""),
    };
    uint32_t metric = channel_metric(&caller->channel, OWN_METRIC_SOURCE, &properties, 0, 0);
    const struct call_thread *thread = &caller->table->thread;
    /* A count was 0 until now. Said of this moment, that would draw the first amount as a spike. */
    uint64_t since = is_gauge ? fast_clock_now(&caller->clock) : thread->begin;
    struct channel_stream series = {.scope = SCOREP_METRIC_PER_THREAD,
                                    .pid = thread->pid,
                                    .tid = thread->tid,
                                    .time = since,
                                    .metrics = &metric,
                                    .metric_count = 1};
    uint32_t stream = channel_stream(&caller->channel, &series);
    if (!caller_wrote(caller, stream != CHANNEL_NO_ID))
        return -ENOBUFS;

    uint32_t counter = is_gauge ? CHANNEL_NO_ID : counters_define(caller, metric, text);
    struct call_value *latest = &caller->table->state.values[caller->metric_count];
    latest->stream = stream;
    caller->metrics[caller->metric_count++] = (struct own_metric){name, is_gauge, counter};
    if (!is_gauge)
        caller_wrote(caller, write_sample(caller, latest, since));
    return 0;
}

static void charge_open_calls(struct caller *caller, uint32_t counter, double amount)
{
    for (const struct frame *frame = caller->top; frame > caller->frames; frame--)
        if (frame->state != FRAME_LEFT_OUT)
            caller->table->counters[counter][frame->path->id] += amount;
}

static int update(struct caller *caller, const char *name, double value, const char *unit,
                  bool is_gauge)
{
    if (!name || !*name || strlen(name) > CALL_LONGEST_NAME)
        return caller_warn(caller, EINVAL, "a metric is left out: its name must have 1 to %d bytes",
                           CALL_LONGEST_NAME);
    if (!isfinite(value))
        return caller_warn(caller, EDOM, "a value of '%s' is left out: it is not finite", name);
    if (!is_gauge && value < 0)
        return caller_warn(caller, EDOM,
                           "a negative amount of '%s' is left out: what falls is a gauge", name);
    uint32_t i = 0;
    while (i < caller->metric_count && strcmp(caller->metrics[i].name->text, name) != 0)
        i++;
    int error = i == caller->metric_count ? add_metric(caller, name, unit, is_gauge) : 0;
    if (error)
        return error;
    struct own_metric *metric = &caller->metrics[i];
    if (metric->is_gauge != is_gauge)
        return caller_warn(caller, EINVAL,
                           "'%s' is used as a count and as a gauge; the first holds", name);
    if (metric->counter != CHANNEL_NO_ID)
        charge_open_calls(caller, metric->counter, value);

    /* The table keeps the latest, so a count's total is exact however few samples it gets. */
    struct call_value *latest = &caller->table->state.values[i];
    latest->missed += is_gauge && latest->time && latest->missed < UINT32_MAX;
    latest->value = is_gauge ? value : latest->value + value;
    latest->time = fast_clock_now(&caller->clock);
    if (timeline_allows(&metric->next_sample, latest->time))
        write_sample(caller, latest, latest->time);
    return 0;
}

int metrihost_count(const char *name, double amount, const char *unit)
{
    struct caller *caller = caller_take();
    return caller ? caller_release(caller, update(caller, name, amount, unit, false)) : 0;
}

int metrihost_gauge(const char *name, double value, const char *unit)
{
    struct caller *caller = caller_take();
    return caller ? caller_release(caller, update(caller, name, value, unit, true)) : 0;
}
