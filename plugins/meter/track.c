#include "track.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

static const double SECOND = 1e9;
/* Twice the largest server's; a meter in kW may watch a whole machine room. */
static const double MOST_WATTS = 30e3, MOST_FACILITY_WATTS = 1e9;
/* A meter has stalled once it is silent for this many of its periods, and for this long. */
enum { PERIODS_IN_A_STALL = 4 };
static const double SHORTEST_STALL_NS = 1e9, SHORTEST_FAILURE_NS = 0.1e9;

static bool is_possible(const struct meter_unit *unit, double value)
{
    if (!(fabs(value) < 9e37)) /* SCPI's numbers for overrange and for no data are above this */
        return false;
    if (unit->kind == METER_POWER)
        return value >= 0 && value <= (unit->scale > 1 ? MOST_FACILITY_WATTS : MOST_WATTS);
    return unit->kind == METER_LEVEL || value >= 0;
}

static double slope(struct track_point from, struct track_point to)
{
    return to.time > from.time ? (to.value - from.value) / (double)(to.time - from.time) : 0;
}

static double between(struct track_point from, struct track_point to, uint64_t time)
{
    return from.value + slope(from, to) * (double)(time - from.time);
}

static void note_gap(struct meter_track *track, uint64_t time)
{
    if (track->heard) {
        track->gaps++;
        track->gaps_ns += time - track->heard;
        track->longest_gap_ns = MAX(track->longest_gap_ns, time - track->heard);
    }
    uint64_t from = MAX(track->heard, track->begin), to = MIN(time, track->end);
    if (to > from)
        track->silence_ns = MAX(track->silence_ns, to - from);
    track->heard = time;
}

/* The usual time between readings, whatever one stall took; 0 if unknown. */
static double period_ns(const struct meter_track *track)
{
    if (track->gaps < 2)
        return (double)track->gaps_ns;
    return (double)(track->gaps_ns - track->longest_gap_ns) / (double)(track->gaps - 1);
}

static void put_level(const struct meter_track *track, struct track_point point)
{
    track->put(track->context, TRACK_LEVEL, point.time, point.value);
    if (track->unit.kind == METER_POWER)
        track->put(track->context, TRACK_JOULES, point.time, track->joules);
}

static void add_level(struct meter_track *track, struct track_point point)
{
    if (!track->has_begun) {
        track->last = (struct track_point){track->begin, point.value};
        put_level(track, track->last);
        track->has_begun = true;
    }
    double seconds = (double)(point.time - track->last.time) / SECOND;
    track->joules += (track->last.value + point.value) / 2 * seconds;
    if (seconds > 0)
        put_level(track, point);
    track->last = point;
}

static void put_joules(const struct meter_track *track, uint64_t time, double joules)
{
    track->put(track->context, TRACK_JOULES, time, joules);
}

/* What a counter had used in the run by its first point. */
static double joules_at_first(const struct meter_track *track)
{
    double lead_ns = (double)(track->first.time - track->begin);
    double carried = slope(track->first, track->last) * lead_ns;
    if (!track->before.time)
        return carried;
    bool stood_still = lead_ns > 1.5 * (double)track->longest_step_ns;
    if (stood_still)
        return slope(track->before, track->first) * lead_ns;
    return fmin(carried, track->first.value - track->before.value);
}

static void begin_count(struct meter_track *track)
{
    track->joules = joules_at_first(track);
    track->has_begun = true;
    put_joules(track, track->begin, 0);
    put_joules(track, track->first.time, track->joules);
}

static double joules_at_last(const struct meter_track *track)
{
    return track->joules + track->last.value - track->first.value;
}

static void add_count(struct meter_track *track, struct track_point point)
{
    if (track->points == 1) {
        track->first = track->last = track->older = track->newer = point;
        return;
    }
    track->longest_step_ns = MAX(track->longest_step_ns, point.time - track->last.time);
    track->largest_step = fmax(track->largest_step, point.value - track->last.value);
    track->last = point;
    /* Lines can come in a burst, so a slope must span the time that it is carried over. */
    if (point.time - track->newer.time >= track->longest_step_ns) {
        track->older = track->newer;
        track->newer = point;
    }
    if (!track->has_begun && point.time - track->first.time >= track->first.time - track->begin)
        begin_count(track);
    if (track->has_begun)
        put_joules(track, point.time, joules_at_last(track));
}

/* One garbled line must not cost the run its figure: a fall has to show twice. */
static bool is_new_count(struct meter_track *track, struct track_point point)
{
    struct track_point previous = track->points ? track->last : track->before;
    bool fell = previous.time && point.value < previous.value && point.time >= track->begin;
    track->falls = fell ? track->falls + 1 : 0;
    track->was_reset |= track->falls > 1 && point.time <= track->end;
    return !fell && (!previous.time || point.value != previous.value || point.time > track->end);
}

bool track_add(struct meter_track *track, uint64_t time, double reading)
{
    struct track_point point = {MAX(time, track->heard), reading * track->unit.scale};
    if (!is_possible(&track->unit, point.value)) {
        track->impossible += time >= track->begin && time <= track->end;
        return false;
    }
    if (track->after.time)
        return true;
    note_gap(track, point.time);
    if (track->unit.kind == METER_ENERGY && !is_new_count(track, point))
        return true;
    if (point.time < track->begin) {
        track->before = point;
    } else if (point.time > track->end) {
        track->after = point;
    } else {
        track->points++;
        (track->unit.kind == METER_ENERGY ? add_count : add_level)(track, point);
    }
    return true;
}

__attribute__((format(printf, 3, 4))) static void
give_reason(char reason[TRACK_REASON_SIZE], const char *trouble, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(reason, TRACK_REASON_SIZE, format, arguments);
    va_end(arguments);
    if (trouble)
        snprintf(reason + length, TRACK_REASON_SIZE - (size_t)length, ": %s", trouble);
}

static double run_ns(const struct meter_track *track)
{
    return (double)(track->end - track->begin);
}

static double stall_ns(const struct meter_track *track, bool is_failing)
{
    return fmax(PERIODS_IN_A_STALL * period_ns(track),
                is_failing ? SHORTEST_FAILURE_NS : SHORTEST_STALL_NS);
}

static void mark_if_short(const struct meter_track *track, double step_ns, const char *lead_in,
                          struct track_marks *marks)
{
    if (100 * step_ns > run_ns(track))
        give_reason(marks->estimate, NULL,
                    "%s+/- %.0f%%: the run is short for this meter; run for %.0f s or more",
                    lead_in, ceil(100 * step_ns / run_ns(track)), ceil(100 * step_ns / SECOND));
}

/* For a run with no reading of its own. */
static void borrow_level(struct meter_track *track, const char *trouble, struct track_marks *marks)
{
    struct track_point before = track->before, after = track->after;
    uint64_t until = after.time ? after.time : track->end;
    if (!before.time || (double)(until - before.time) > stall_ns(track, trouble)) {
        give_reason(marks->invalid, trouble, "it gave no reading during the run");
        return;
    }
    add_level(track, (struct track_point){track->begin, between(before, after, track->begin)});
    add_level(track, (struct track_point){track->end, between(before, after, track->end)});
    give_reason(marks->estimate, NULL,
                "no reading fell within the run, so this is the power around it; make it longer");
}

static void finish_level(struct meter_track *track, bool reaches_end, struct track_marks *marks)
{
    if (reaches_end)
        add_level(track, (struct track_point){track->end, track->last.value});
    give_reason(marks->estimate, NULL, "integrated from power readings");
    mark_if_short(track, period_ns(track), "integrated from power readings, ", marks);
    double silence_ns = (double)track->silence_ns;
    if (silence_ns <= stall_ns(track, false))
        return;
    char *reason = marks->estimate;
    if (silence_ns > run_ns(track) / 4)
        reason = track->unit.kind == METER_POWER ? marks->invalid : marks->partial;
    give_reason(reason, NULL, "it gave no reading for %.1f s of the run's %.1f s",
                silence_ns / SECOND, run_ns(track) / SECOND);
}

/* For a counter with under two points in the run. */
static void borrow_count(struct meter_track *track, const char *trouble, struct track_marks *marks)
{
    struct track_point before = track->before, after = track->after;
    if (!before.time || !after.time || after.value == before.value) {
        give_reason(marks->invalid, trouble, "its count moved under twice during the run%s",
                    trouble ? "" : "; make the run longer, or read the meter's power");
        return;
    }
    double from = between(before, track->points ? track->first : after, track->begin);
    double to = between(track->points ? track->first : before, after, track->end);
    put_joules(track, track->begin, 0);
    put_joules(track, track->end, to - from);
    give_reason(marks->estimate, NULL,
                "its count moved under twice during the run, so this rests on the readings "
                "around it; make the run longer");
}

static void finish_count(struct meter_track *track, bool reaches_end, struct track_marks *marks)
{
    if (!track->has_begun) {
        begin_count(track);
        put_joules(track, track->last.time, joules_at_last(track));
    }
    double tail_ns = (double)(track->end - track->last.time);
    double tail = slope(track->older, track->last) * tail_ns;
    if (track->after.time)
        tail = fmin(tail, track->after.value - track->last.value);
    else if ((double)(track->heard - track->last.time) > 1.5 * (double)track->longest_step_ns)
        tail = 0; /* it was seen to stand still */
    else
        tail = fmin(tail, PERIODS_IN_A_STALL * track->largest_step);
    if (reaches_end)
        put_joules(track, track->end, joules_at_last(track) + tail);
    double step_ns = (double)(track->last.time - track->first.time) / (double)(track->points - 1);
    double lead_ns = (double)(track->first.time - track->begin);
    mark_if_short(track, fmax(step_ns, fmax(lead_ns, reaches_end ? tail_ns : 0)), "", marks);
    if (!track->before.time && lead_ns > fmax(stall_ns(track, false), run_ns(track) / 4))
        give_reason(marks->invalid, NULL, "it gave no reading for the first %.1f s of the run",
                    lead_ns / SECOND);
}

void track_finish(struct meter_track *track, const char *trouble, struct track_marks *marks)
{
    *marks = (struct track_marks){0};
    bool is_counter = track->unit.kind == METER_ENERGY;
    if (!track->heard) {
        give_reason(marks->invalid, trouble, "it gave no reading");
        return;
    }
    if (track->was_reset) {
        give_reason(marks->invalid, NULL, "its count fell, as when a meter is reset");
        return;
    }
    if (track->points < (is_counter ? 2 : 1)) {
        (is_counter ? borrow_count : borrow_level)(track, trouble, marks);
        return;
    }
    bool reaches_end = track->heard >= track->end ||
                       (double)(track->end - track->heard) <= stall_ns(track, trouble);
    (is_counter ? finish_count : finish_level)(track, reaches_end, marks);
    if (!reaches_end)
        give_reason(marks->partial, trouble, "it gave no reading after %.1f s of the run's %.1f s",
                    (double)(track->heard - track->begin) / SECOND, run_ns(track) / SECOND);
}
