#include "analysis/tally.h"

#include "common/clock.h"

/* Energy goes into the timeline in pieces of many counter steps; see power.h. */
#define SHORTEST_ENERGY_NS (10 * NS_PER_MS)
#define LONGEST_ENERGY_NS (250 * NS_PER_MS)

#define BETWEEN_READINGS "the window's edges lie between readings"

void tally_start(struct tally *tally, const struct trace_series *series, const struct span *span,
                 bool foreign)
{
    const struct metric *metric = series->metric;
    *tally = (struct tally){
        .metric = metric,
        .series = series,
        .span = *span,
        /* A machine has counted since it booted, whatever the mode says. */
        .may_count_first = foreign && metric->mode == MODE_ACCUMULATED &&
                           metric->timing == TIMING_START &&
                           (series->scope < SCOPE_HOST || series->part),
        .factor = metric_scale(metric, 1),
        .min = INFINITY,
        .max = -INFINITY,
    };
}

static __int128 as_integer(enum value_type type, union value value)
{
    return type == TYPE_INT64 ? (__int128)value.i : (__int128)value.u;
}

static void cover(struct tally *tally, uint64_t begin, uint64_t end)
{
    if (!tally->covers)
        tally->first = begin;
    tally->covers = true;
    tally->last = end;
}

static void count_value(struct tally *tally, union value value)
{
    if (tally->metric->type == TYPE_DOUBLE)
        tally->real += value.d;
    else
        tally->whole += as_integer(tally->metric->type, value);
}

/* Last minus first has no rounding to pile up, unlike the sum of the steps. */
static void end_stretch(struct tally *tally)
{
    enum value_type type = tally->metric->type;
    if (!tally->in_stretch)
        return;
    tally->in_stretch = false;
    if (type == TYPE_DOUBLE)
        tally->real += tally->value.d - tally->stretch_start.d;
    else
        tally->whole += as_integer(type, tally->value) - as_integer(type, tally->stretch_start);
}

static double per_second(double amount, uint64_t ns)
{
    return ns ? amount * NS_PER_S / (double)(int64_t)ns : NAN;
}

/* Outside the run only a machine's counters move, and that part has no place in the timeline. */
static void draw_amount(struct tally *tally, uint64_t begin, uint64_t end, double amount,
                        double rate)
{
    uint64_t inside = span_clamp(&tally->span, end) - span_clamp(&tally->span, begin);
    if (inside < end - begin && tally->series->scope >= SCOPE_HOST) {
        if (inside == 0)
            return;
        amount *= (double)inside / (double)(end - begin);
    }
    grid_add_amount(tally->grid, begin, end, amount, rate);
}

static void release(struct tally *tally)
{
    uint64_t ns = tally->held_end - tally->held_begin;
    bool has_rate = !tally->power || ns >= SHORTEST_ENERGY_NS;
    if (ns || tally->held != 0)
        draw_amount(tally, tally->held_begin, tally->held_end, tally->held,
                    has_rate ? per_second(tally->held, ns) : NAN);
    tally->held_begin = tally->held_end;
    tally->held = 0;
}

/*
 * A late tick, and the last reading, leave a sliver of an interval. A counter that lags catches up
 * in it, at a rate that never was. So a sliver is drawn as a part of the tick before it.
 */
static void plot_count(struct tally *tally, uint64_t begin, uint64_t end, double amount)
{
    int64_t half = tally->interval_ns / 2, before = (int64_t)(begin - tally->held_begin);
    bool is_sliver = (int64_t)(end - begin) < half && begin == tally->held_end &&
                     !tally->holds_sliver && before >= half && before / 8 <= half;
    if (!is_sliver) {
        release(tally);
        tally->held_begin = begin;
    }
    tally->holds_sliver = is_sliver;
    tally->held_end = end;
    tally->held += amount;
}

static void plot_energy(struct tally *tally, uint64_t begin, uint64_t end, double joules)
{
    power_add(tally->power, end - begin, joules);
    if (!tally->grid)
        return;
    if (begin != tally->held_end) {
        release(tally);
        tally->held_begin = begin;
    }
    tally->held_end = end;
    tally->held += joules;
    if (end - tally->held_begin >= (joules != 0 ? SHORTEST_ENERGY_NS : LONGEST_ENERGY_NS))
        release(tally);
}

static inline void plot_step(struct tally *tally, uint64_t begin, uint64_t end, double amount)
{
    cover(tally, begin, end);
    if (amount < 0 && tally->metric->mode == MODE_ACCUMULATED)
        tally->fell = true;
    amount *= tally->factor;
    if (tally->power)
        plot_energy(tally, begin, end, amount);
    else if (tally->grid)
        plot_count(tally, begin, end, amount);
}

static void take_share(struct tally *tally, uint64_t begin, uint64_t end, double amount)
{
    uint64_t from = span_cut(&tally->span, begin), to = span_cut(&tally->span, end);
    if (from == to)
        return;
    amount *= (double)(to - from) / (double)(end - begin);
    tally->real += amount;
    tally->interpolated |= amount != 0;
    plot_step(tally, from, to, amount);
}

/* True if all of a step lies in the span: the caller then counts it, exactly. */
static inline bool take_step(struct tally *tally, uint64_t begin, uint64_t end, double amount)
{
    tally->steps++;
    bool is_whole = span_holds(&tally->span, begin) && span_cut(&tally->span, end) == end;
    if (is_whole)
        plot_step(tally, begin, end, amount);
    else
        take_share(tally, begin, end, amount);
    return is_whole;
}

static void note_extreme(struct tally *tally, double value)
{
    tally->min = value < tally->min ? value : tally->min;
    tally->max = value > tally->max ? value : tally->max;
}

/* A running count that turns out to fall is shown as a level. */
static void note_level(struct tally *tally, uint64_t time, double now)
{
    if (!span_holds(&tally->span, time))
        return;
    note_extreme(tally, now);
    tally->plain_sum += now;
    if (!tally->has_sample || !span_holds(&tally->span, tally->time))
        return;
    double ns = (double)(int64_t)(time - tally->time);
    tally->area += (value_as_double(tally->metric->type, tally->value) + now) / 2 * ns;
    tally->weight += ns;
}

static void add_running(struct tally *tally, uint64_t time, union value value, bool restart)
{
    enum value_type type = tally->metric->type;
    note_level(tally, time, value_as_double(type, value));
    if (!tally->has_sample) {
        tally->first_time = time;
        tally->first_value = value;
    }
    if (!tally->has_sample || restart) {
        end_stretch(tally);
        return;
    }
    double step = value_difference(type, tally->value, value);
    tally->largest_step = step > tally->largest_step ? step : tally->largest_step;
    if (!take_step(tally, tally->time, time, step)) {
        end_stretch(tally);
    } else if (!tally->in_stretch) {
        tally->in_stretch = true;
        tally->stretch_start = tally->value;
    }
}

static void take_relative(struct tally *tally, uint64_t begin, uint64_t end, union value value)
{
    if (take_step(tally, begin, end, value_as_double(tally->metric->type, value)))
        count_value(tally, value);
}

static void add_relative(struct tally *tally, uint64_t time, union value value)
{
    enum metric_timing timing = tally->metric->timing;
    uint64_t before = tally->has_sample ? tally->time : time;
    if (timing == TIMING_NEXT) {
        if (tally->has_sample)
            take_relative(tally, before, time, tally->value);
    } else if (timing == TIMING_POINT) {
        /* It counts at its moment, and is drawn as a rate since the one before. */
        bool counts = span_holds(&tally->span, time);
        take_relative(tally, counts ? span_cut(&tally->span, before) : time, time, value);
    } else {
        take_relative(tally, before, time, value);
    }
}

static void take_line(struct tally *tally, uint64_t begin, uint64_t end, double left, double right)
{
    uint64_t from = span_cut(&tally->span, begin), to = span_cut(&tally->span, end);
    if (from == to)
        return;
    if (from != begin || to != end) {
        double slope = (right - left) / (double)(end - begin);
        tally->interpolated |= to != end && slope != 0;
        right -= slope * (double)(end - to);
        left += slope * (double)(from - begin);
        note_extreme(tally, left);
        note_extreme(tally, right);
    }
    double ns = (double)(int64_t)(to - from);
    tally->area += (left + right) / 2 * ns;
    tally->weight += ns;
    note_extreme(tally, right);
    cover(tally, from, to);
    if (tally->grid)
        grid_add_line(tally->grid, from, to, left * tally->factor, right * tally->factor);
}

static void add_gauge(struct tally *tally, uint64_t time, union value value)
{
    enum metric_timing timing = tally->metric->timing;
    double now = value_as_double(tally->metric->type, value);
    if (tally->has_sample) {
        double before = value_as_double(tally->metric->type, tally->value);
        take_line(tally, tally->time, time, timing == TIMING_LAST ? now : before,
                  timing == TIMING_NEXT ? before : now);
    }
    tally->begins_earlier |= tally->span.cut_from && time < tally->span.from;
    if (!span_holds(&tally->span, time))
        return;
    note_extreme(tally, now);
    cover(tally, time, time);
    tally->plain_sum += now;
    tally->steps++;
    bool is_on_line = tally->has_sample && time > tally->time && timing != TIMING_NEXT;
    if (tally->grid && !is_on_line)
        grid_add_line(tally->grid, time, time, now * tally->factor, now * tally->factor);
}

void tally_add(struct tally *tally, uint64_t time, union value value, bool restart)
{
    enum metric_mode mode = tally->metric->mode;
    bool counts = span_holds(&tally->span, time);
    tally->samples += counts;
    if (tally->metric->type == TYPE_DOUBLE && !isfinite(value.d)) {
        tally->not_finite += counts;
        /* A running count bridges a hole, unless that is at one of its ends. */
        if (counts && (mode == MODE_RELATIVE || !tally->has_sample))
            tally->has_hole = true;
        tally->ends_in_hole = counts;
        return;
    }
    if (mode == MODE_ACCUMULATED)
        add_running(tally, time, value, restart);
    else if (mode == MODE_RELATIVE)
        add_relative(tally, time, value);
    else
        add_gauge(tally, time, value);
    tally->has_sample = true;
    tally->ends_in_hole = false;
    tally->time = time;
    tally->value = value;
}

static bool scale_exactly(const struct metric *metric, __int128 *whole)
{
    for (int64_t i = 0; i < metric->exponent && *whole; i++)
        if (__builtin_mul_overflow(*whole, metric->base, whole))
            return false;
    return metric->exponent >= 0 && metric->type != TYPE_DOUBLE;
}

/*
 * Other tools take no reading before the program, and plugins' counters may have run since boot.
 * The first value is a count only if it could have come about since the trace began.
 */
static bool first_is_count(const struct tally *tally)
{
    const struct metric *metric = tally->metric;
    if (metric->counts_from_zero || tally->time == tally->first_time)
        return true;
    double rise = value_difference(metric->type, tally->first_value, tally->value);
    double lead = (double)(span_clamp(&tally->span, tally->first_time) - tally->span.from);
    double at_mean_rate = rise * lead / (double)(tally->time - tally->first_time);
    return value_as_double(metric->type, tally->first_value) <=
           tally->largest_step + 2 * at_mean_rate;
}

static void count_first_value(struct tally *tally)
{
    tally->steps++;
    if (!span_holds(&tally->span, tally->first_time))
        return;
    count_value(tally, tally->first_value);
    if (!tally->covers)
        cover(tally, tally->first_time, tally->first_time);
    if (tally->first_value.u)
        tally->first = tally->span.from;
}

static void finish_level(const struct tally *tally, struct sum *sum)
{
    bool is_timed = tally->weight > 0;
    sum->area = metric_scale(tally->metric, is_timed ? tally->area : tally->plain_sum);
    sum->weight = is_timed ? tally->weight : (double)(tally->samples - tally->not_finite);
    sum->min = metric_scale(tally->metric, tally->min);
    sum->max = metric_scale(tally->metric, tally->max);
}

static void finish_counter(struct tally *tally, struct sum *sum)
{
    const struct metric *metric = tally->metric;
    if (metric->mode == MODE_RELATIVE && metric->timing == TIMING_NEXT && tally->has_sample)
        take_relative(tally, tally->time, tally->time, tally->value);
    end_stretch(tally);
    if (tally->grid)
        release(tally);
    if (tally->may_count_first && tally->has_sample && first_is_count(tally))
        count_first_value(tally);

    /* Outside its life a thread counts nothing, but a machine goes on unseen. */
    sum->known = tally->steps > 0 && (tally->covers || tally->series->scope < SCOPE_HOST);
    double total = metric_scale(metric, (double)tally->whole + tally->real);
    sum->total = total;
    sum->whole = tally->whole;
    sum->fractional = !scale_exactly(metric, &sum->whole) || tally->interpolated;

    struct quality found = QUALITY_EXACT;
    if (tally->interpolated)
        found.estimate = BETWEEN_READINGS;
    if (tally->has_hole || tally->ends_in_hole)
        found.partial = "some of its values are not finite numbers";
    /* An extrapolated count may be revised downwards. */
    if (tally->fell && (!sum->quality.estimate || total < 0))
        found.invalid = "its count fell, as after a wrap or a reset";
    else if (!isfinite(total))
        found.invalid = "its total is out of range";
    /* What its source has found wrong, such as a wrap, is no level either. */
    finish_level(tally, sum);
    if (sum->quality.invalid || tally->series->energy != ENERGY_NONE)
        sum->area = NAN;
    sum->fell = tally->fell;
    quality_add(&sum->quality, &found);
}

static void finish_gauge(const struct tally *tally, struct sum *sum)
{
    sum->known = tally->covers;
    if (!sum->known)
        return;
    finish_level(tally, sum);
    if (tally->interpolated)
        sum->max_estimate = BETWEEN_READINGS;
    else if (tally->begins_earlier && tally->min == tally->max)
        sum->max_estimate = "an upper bound: it was reached before the window";
}

struct sum tally_finish(struct tally *tally)
{
    struct sum sum = {.scope = series_width(tally->series),
                      .series = 1,
                      .samples = tally->samples,
                      .quality = tally->series->quality};
    sum.quality.missed += tally->not_finite;
    if (tally->metric->mode == MODE_ABSOLUTE)
        finish_gauge(tally, &sum);
    else
        finish_counter(tally, &sum);
    if (!sum.known)
        return (struct sum){
            .scope = sum.scope, .series = 1, .samples = sum.samples, .quality = sum.quality};

    /* The first and last readings lie outside the run. Only a machine's counters move there. */
    bool moves_outside = tally->series->scope >= SCOPE_HOST;
    uint64_t first = tally->covers ? tally->first : tally->time;
    uint64_t last = tally->covers ? tally->last : tally->time;
    sum.first = moves_outside ? first : span_clamp(&tally->span, first);
    sum.last = moves_outside ? last : span_clamp(&tally->span, last);
    return sum;
}
