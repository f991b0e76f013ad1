#include "analysis/profile/intervals.h"

#include <sys/param.h>

static void close_interval(struct intervals *intervals, uint64_t time)
{
    double amount = metric_scale(intervals->series->metric, intervals->held);
    *array_push(&intervals->list) = (struct interval){.end = time, .amount = amount};
    intervals->held = 0;
}

static void add_step(struct intervals *intervals, uint64_t begin, uint64_t end, double amount)
{
    uint64_t from = span_cut(&intervals->span, begin), to = span_cut(&intervals->span, end);
    if (from == to && (begin != end || !span_holds(&intervals->span, end)))
        return;
    if (intervals->list.count == 0)
        close_interval(intervals, from);
    if (isfinite(amount) && amount > 0)
        intervals->held +=
            begin < end ? amount * (double)(to - from) / (double)(end - begin) : amount;
    /* An energy counter that stands still is only read faster than it advances. */
    bool is_stale = intervals->is_energy && intervals->held == 0;
    uint64_t length = to - array_last(&intervals->list)->end;
    if (!is_stale && length + (to - from) / 2 >= intervals->wanted_ns)
        close_interval(intervals, to);
}

void intervals_add_reading(void *state, uint64_t time, union value value, bool restart)
{
    struct intervals *intervals = state;
    if (intervals->has_reading)
        add_step(intervals, intervals->time, time,
                 metric_step(intervals->series->metric, intervals->value, value, restart));
    intervals->has_reading = true;
    intervals->time = time;
    intervals->value = value;
}

static double length_of(const struct interval *interval)
{
    return (double)(interval->end - interval[-1].end);
}

static double rate_of(const struct interval *interval)
{
    return interval->amount / length_of(interval);
}

/* Whether `rates[2]` lies on a step between two levels, rather than on a slope or in noise. */
static bool is_on_a_step(const double rates[5])
{
    double step = fabs(rates[3] - rates[1]);
    return (rates[2] - rates[1]) * (rates[3] - rates[2]) > 0 &&
           fmin(fabs(rates[2] - rates[1]), fabs(rates[3] - rates[2])) > step / 20 &&
           step > fmax(rates[1], rates[3]) / 5 && fabs(rates[1] - rates[0]) < step / 3 &&
           fabs(rates[4] - rates[3]) < step / 3;
}

/*
 * An interval in which one phase gives way to the next would charge its sample a mix of both
 * rates. Its own rate tells when the change came, so it is split there, between its neighbours.
 */
static void split_at_steps(struct intervals *intervals)
{
    struct interval *items = intervals->list.items;
    size_t count = intervals->list.count, kept = MIN(count, 3);
    double rates[5] = {0};
    for (size_t i = 1; i < 5 && i < count; i++)
        rates[i] = rate_of(&items[i]);
    bool follows_split = false;
    for (size_t i = 3; i < count; i++) {
        for (size_t r = 0; r < 4; r++)
            rates[r] = rates[r + 1];
        rates[4] = i + 2 < count ? rate_of(&items[i + 2]) : NAN;
        follows_split = !follows_split && is_on_a_step(rates);
        if (!follows_split) {
            items[kept++] = items[i];
            continue;
        }
        struct interval *before = &items[kept - 1];
        double ns =
            (double)(items[i].end - before->end) * (rates[3] - rates[2]) / (rates[3] - rates[1]);
        before->end += (uint64_t)ns;
        before->amount += ns * rates[1];
        items[i + 1].amount += items[i].amount - ns * rates[1];
    }
    intervals->list.count = kept;
}

void intervals_end_reading(struct intervals *intervals)
{
    if (intervals->list.count == 0)
        return;
    struct interval *last = array_last(&intervals->list);
    uint64_t end = span_cut(&intervals->span, intervals->time);
    if (intervals->list.count > 1) {
        last->amount += metric_scale(intervals->series->metric, intervals->held);
        last->end = end;
    } else if (end > last->end) {
        close_interval(intervals, end);
    }
    split_at_steps(intervals);
}

/* NULL if the counter was not read around that time. */
static struct interval *interval_at(struct intervals *intervals, uint64_t time)
{
    struct interval *items = intervals->list.items;
    size_t count = intervals->list.count;
    if (count < 2 || time < items[0].end || time >= items[count - 1].end)
        return NULL;
    /* Samples come in order, so it is mostly the one of the sample before, or the next. */
    size_t *at = &intervals->cursor;
    *at += items[*at].end <= time;
    if (items[*at].end <= time || time < items[*at - 1].end)
        *at = array_count_up_to(&intervals->list, end, time);
    return &items[*at];
}

void intervals_weigh(struct intervals *intervals, uint64_t time, double weight)
{
    struct interval *interval = interval_at(intervals, time);
    if (interval)
        interval->weight += weight;
}

/* A busy thread's samples and the readings drift past each other, and leave an interval empty. */
static bool lies_between_samples(const struct intervals *intervals, size_t index)
{
    const struct interval *interval = &intervals->list.items[index];
    return interval->weight == 0 && index + 1 < intervals->list.count && interval[-1].weight > 0 &&
           interval[1].weight > 0 && length_of(interval) < 2 * (double)intervals->period_ns;
}

/* The share of an interval in which the program ran. Its samples can be one short of that. */
static double busy_share(const struct intervals *intervals, const struct interval *interval)
{
    if (interval->weight == 0)
        return 0;
    if (!intervals->is_energy || !intervals->period_ns)
        return 1;
    return fmin(1, (interval->weight + (double)intervals->period_ns) / length_of(interval));
}

double intervals_settle(struct intervals *intervals)
{
    struct interval *items = intervals->list.items;
    double rest = 0, carried = 0, rate_before = 0;
    for (size_t i = 1; i < intervals->list.count; i++) {
        struct interval *interval = &items[i];
        double rate = rate_of(interval), amount = interval->amount;
        if (!lies_between_samples(intervals, i)) {
            double busy = amount * busy_share(intervals, interval);
            rest += amount - busy;
            interval->amount = interval->weight > 0 ? (busy + carried) / interval->weight : 0;
            carried = 0;
        } else if (fabs(rate - rate_before) <= fabs(rate - rate_of(interval + 1))) {
            interval[-1].amount += amount / interval[-1].weight;
        } else {
            carried = amount;
        }
        rate_before = rate;
    }
    return rest;
}

double intervals_part(struct intervals *intervals, uint64_t time, double weight)
{
    const struct interval *interval = interval_at(intervals, time);
    return interval ? interval->amount * weight : 0;
}
