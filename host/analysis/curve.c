#include "analysis/curve.h"

#include <stdlib.h>

#include "analysis/tally.h"

#define NEGLIGIBLE_OVERLAP 0.01

/* Of the stretch from one point to the next. */
struct curve_use {
    double partial_ns;    /* of uses that begin or end in it */
    int64_t crossing;     /* how many more uses span all of it than spanned the one before */
    size_t shared_before; /* how many earlier stretches were divided, and rose */
};

static double on_line(const struct curve_point *a, const struct curve_point *b, uint64_t time)
{
    if (time >= b->time)
        return b->value;
    if (time <= a->time)
        return a->value;
    return a->value + (b->value - a->value) * (double)(int64_t)(time - a->time) /
                          (double)(int64_t)(b->time - a->time);
}

static double bend(const struct curve_point *point)
{
    return fabs(point->value - on_line(point - 1, point + 1, point->time));
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Of every other point, drops about the straighter half. */
static void thin(struct curve *curve)
{
    struct curve_point *points = curve->points.items;
    size_t count = curve->points.count, candidates = (count - 1) / 2;
    double bends[31];
    for (size_t i = 0; i < COUNT_OF(bends); i++)
        bends[i] = bend(&points[1 + 2 * (i * candidates / COUNT_OF(bends))]);
    qsort(bends, COUNT_OF(bends), sizeof *bends, compare_doubles);
    double median = bends[COUNT_OF(bends) / 2];

    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        /* The point before an odd one is kept, and may have moved. */
        const struct curve_point trio[] = {points[kept ? kept - 1 : 0], points[i],
                                           points[i + 1 < count ? i + 1 : i]};
        if (i % 2 == 0 || i + 1 == count || bend(&trio[1]) > median)
            points[kept++] = points[i];
    }
    curve->points.count = kept;
}

void curve_add(struct curve *curve, uint64_t time, union trace_value value, bool restart)
{
    const struct trace_metric *metric = curve->series->metric;
    if (metric->type == TRACE_DOUBLE && !isfinite(value.d))
        return;
    if (curve->points.count == 0)
        curve->factor = trace_scale(metric, 1);
    else if (metric->mode == TRACE_RELATIVE)
        curve->total +=
            trace_number(metric->type, metric->timing == TRACE_NEXT ? curve->stored : value);
    else if (!restart)
        curve->total += tally_difference(metric->type, curve->stored, value);
    curve->stored = value;
    if (curve->points.count == curve->most)
        thin(curve);
    *array_push(&curve->points) = (struct curve_point){time, curve->total * curve->factor};
}

/* The point that begins the stretch which holds `time`, or the nearest stretch. */
static size_t locate(struct curve *curve, uint64_t time)
{
    const struct curve_point *points = curve->points.items;
    if (points[curve->cursor].time <= time && time < points[curve->cursor + 1].time)
        return curve->cursor;
    size_t low = 0, high = curve->points.count - 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (points[middle].time <= time)
            low = middle;
        else
            high = middle;
    }
    return curve->cursor = low;
}

static double value_at(struct curve *curve, uint64_t time)
{
    const struct curve_point *point = &curve->points.items[locate(curve, time)];
    return on_line(point, point + 1, time);
}

uint64_t curve_next_point(struct curve *curve, uint64_t time)
{
    const struct curve_point *point = &curve->points.items[locate(curve, time)];
    return time < point[0].time ? point[0].time : time < point[1].time ? point[1].time : UINT64_MAX;
}

static struct stay covered(const struct curve *curve, struct stay stay)
{
    const struct curve_point *points = curve->points.items;
    struct span extent = {points[0].time, points[curve->points.count - 1].time};
    uint64_t begin = span_clamp(&extent, stay.begin), end = span_clamp(&extent, stay.end);
    return (struct stay){begin, end, stay.ns < end - begin ? stay.ns : end - begin};
}

uint64_t curve_covered_ns(const struct curve *curve, struct stay stay)
{
    return covered(curve, stay).ns;
}

double curve_rise(struct curve *curve, struct stay stay)
{
    double before = value_at(curve, stay.begin), rise = value_at(curve, stay.end) - before;
    uint64_t length = stay.end - stay.begin;
    return stay.ns == length ? rise : rise * (double)stay.ns / (double)length;
}

void curve_use(struct curve *curve, struct stay stay)
{
    const struct curve_point *points = curve->points.items;
    stay = covered(curve, stay);
    uint64_t begin = stay.begin, end = stay.begin + stay.ns;
    if (!curve->use)
        curve->use = xcalloc(curve->points.count, sizeof *curve->use);
    size_t first = locate(curve, begin), last = locate(curve, end);
    curve->use[first].crossing++;
    curve->use[last].crossing--;
    curve->use[first].partial_ns -= (double)(begin - points[first].time);
    curve->use[last].partial_ns += (double)(end - points[last].time);
}

void curve_share(struct curve *curve)
{
    if (!curve->use)
        return;
    struct curve_point *points = curve->points.items;
    int64_t crossing = 0;
    double before = points[0].value;
    for (size_t i = 0; i + 1 < curve->points.count; i++) {
        crossing += curve->use[i].crossing;
        uint64_t ns = points[i + 1].time - points[i].time;
        double threads = (double)crossing + (ns ? curve->use[i].partial_ns / (double)ns : 0);
        double rise = points[i + 1].value - before;
        before = points[i + 1].value;
        points[i + 1].value = points[i].value + rise / fmax(1, threads);
        bool is_shared = threads > 1 + NEGLIGIBLE_OVERLAP && rise != 0;
        curve->use[i + 1].shared_before = curve->use[i].shared_before + is_shared;
    }
}

bool curve_is_shared(struct curve *curve, struct stay stay)
{
    if (!curve->use || stay.ns == 0)
        return false;
    size_t first = locate(curve, stay.begin), last = locate(curve, stay.end - 1);
    return curve->use[last + 1].shared_before > curve->use[first].shared_before;
}

void curve_free(struct curve *curve)
{
    free(curve->points.items);
    free(curve->use);
}
