/* Charges a host's energy, and the counters of its runs, to the samples that they cover. */
#include "analysis/profile/profile_builder.h"

#include <sys/param.h>

#include "common/clock.h"

enum {
    MOST_COUNTERS = 16,
    /* For a host's energy domains together, and again for its counters: 12 MiB each. */
    MOST_INTERVALS = 1 << 19,
    LEAST_INTERVALS = 16,
};

void charging_choose(struct profile_builder *builder)
{
    const struct summary *summary = builder->summary->summary;
    struct profile *profile = builder->profile;
    profile->has_energy = summary->energy.measured && summary->energy.valid;
    for (size_t i = 0; profile->options.counters && i < summary->metrics.count; i++) {
        const struct metric_summary *metric = &summary->metrics.items[i];
        /* The samples are themselves the measure of time. */
        bool is_time = strcmp(metric->definition.unit, "s") == 0;
        if (metric->kind == METRIC_COUNTER && metric->energy == ENERGY_NONE && !is_time &&
            metric->scope != SCOPE_ONCE && metric->figures.total > 0 &&
            metric->figures.samples > 2 && profile->counters.count < MOST_COUNTERS)
            array_push(&profile->counters)->metric = i;
    }
}

static void add_series(struct profile_builder *builder, const struct trace_series *series)
{
    const struct profile *profile = builder->profile;
    size_t metric = builder->summary->metric_of[series->metric->index];
    struct charged_counter counter = {
        .intervals = {.series = series,
                      .span = builder->summary->span,
                      .period_ns = builder->period_ns,
                      .is_energy = profile->has_energy && series->energy == ENERGY_IN_TOTAL}};
    while (counter.column < profile->counters.count &&
           profile->counters.items[counter.column].metric != metric)
        counter.column++;
    bool is_chosen = counter.column < profile->counters.count &&
                     series->scope == builder->summary->summary->metrics.items[metric].scope;
    if (series->metric->mode != MODE_ABSOLUTE && (is_chosen || counter.intervals.is_energy))
        *array_push(&builder->counters) = counter;
}

/* A sample's period, as far as memory allows. An interval can be two thirds of this. */
static uint64_t wanted_interval(const struct profile_builder *builder, size_t series_count)
{
    const struct span *span = &builder->summary->span;
    uint64_t period = builder->period_ns ? builder->period_ns : 10 * NS_PER_MS;
    uint64_t most = MAX(MOST_INTERVALS / series_count, LEAST_INTERVALS);
    return MAX(period, (span->to - span->from) / most * 3 / 2);
}

int charging_read(struct profile_builder *builder, const struct part_list *host)
{
    array_for_each (part, host)
        array_for_each (location, &(*part)->locations)
            array_for_each (series, &(*location)->series)
                add_series(builder, *series);
    size_t of_kind[2] = {0};
    array_for_each (counter, &builder->counters)
        of_kind[counter->intervals.is_energy]++;
    AUTO_FREE struct series_sink *sinks = xcalloc(builder->counters.count, sizeof *sinks);
    for (size_t i = 0; i < builder->counters.count; i++) {
        struct intervals *intervals = &builder->counters.items[i].intervals;
        intervals->wanted_ns = wanted_interval(builder, of_kind[intervals->is_energy]);
        sinks[i] = (struct series_sink){.series = intervals->series, .state = intervals};
    }
    int error =
        series_read(builder->summary->trace, sinks, builder->counters.count, intervals_add_reading);
    array_for_each (counter, &builder->counters)
        intervals_end_reading(&counter->intervals);
    return error;
}

static bool counts_thread(const struct trace_series *series,
                          const struct trace_sampled_thread *thread)
{
    if (series->scope >= SCOPE_HOST)
        return true;
    if (series->location->run != thread->run)
        return false;
    if (series->thread && thread->location)
        return series->thread == thread->location;
    if (series->thread)
        return series->thread->tid == thread->tid;
    if (series->process && thread->location)
        return series->process == thread->location->process;
    return !series->process || series->process->pid == thread->pid;
}

void charging_add_thread(struct profile_builder *builder, struct profiled_thread *thread)
{
    array_for_each (counter, &builder->counters)
        if (counts_thread(counter->intervals.series, thread->thread))
            *array_push(&thread->counters) = counter;
}

static double weight_of(const struct trace_stack *stack)
{
    return stack->period_ns ? (double)stack->period_ns : 1;
}

void charging_weigh(const struct profiled_thread *thread, const struct trace_stack *stack)
{
    array_for_each (counter, &thread->counters)
        intervals_weigh(&(*counter)->intervals, stack->time, weight_of(stack));
}

static void charge(const struct profile *profile, const struct charged_counter *counter,
                   double amount, struct profile_cost *cost)
{
    if (counter->intervals.is_energy) {
        cost->joules += amount;
        return;
    }
    if (!cost->counts)
        cost->counts = xcalloc(profile->counters.count, sizeof *cost->counts);
    cost->counts[counter->column] += amount;
}

static void note_spread(struct profile_counter *counter, const struct intervals *intervals)
{
    array_for_each (interval, &intervals->list) {
        counter->sum += interval->amount;
        counter->squares += interval->amount * interval->amount;
    }
}

void charging_settle(struct profile_builder *builder)
{
    struct profile *profile = builder->profile;
    array_for_each (counter, &builder->counters) {
        if (!counter->intervals.is_energy)
            note_spread(&profile->counters.items[counter->column], &counter->intervals);
        charge(profile, counter, intervals_settle(&counter->intervals), &profile->idle);
        size_t count = counter->intervals.list.count;
        if (!counter->intervals.is_energy || count < 2)
            continue;
        const struct interval *items = counter->intervals.list.items;
        double seconds = (double)(items[count - 1].end - items[0].end) / NS_PER_S;
        profile->interval_seconds = fmax(profile->interval_seconds, seconds / (double)(count - 1));
    }
}

void charging_charge(struct profile_builder *builder, const struct profiled_thread *thread,
                     const struct trace_stack *stack, struct profile_cost *cost)
{
    array_for_each (counter, &thread->counters) {
        struct intervals *intervals = &(*counter)->intervals;
        builder->has_charged_energy |= intervals->is_energy;
        charge(builder->profile, *counter, intervals_part(intervals, stack->time, weight_of(stack)),
               cost);
    }
}

void charging_drop(struct profile_builder *builder)
{
    array_for_each (counter, &builder->counters)
        free(counter->intervals.list.items);
    array_free(&builder->counters);
}
