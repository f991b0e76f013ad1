#include "analysis/regions/curve.h"

#include <math.h>
#include <sys/param.h>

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

/*
 * Drops every other point, except for corners. A curve that bends everywhere has none: to keep its
 * sharpest bends would be to pick the readings with the greatest errors.
 */
static void thin(struct curve *curve)
{
    struct curve_point *points = curve->points.items;
    size_t count = curve->points.count, candidates = (count - 1) / 2;
    double bends[31];
    for (size_t i = 0; i < COUNT_OF(bends); i++)
        bends[i] = bend(&points[1 + 2 * (i * candidates / COUNT_OF(bends))]);
    qsort(bends, COUNT_OF(bends), sizeof *bends, doubles_compare);
    double corner = 5 * bends[COUNT_OF(bends) / 2];

    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        /* The point before an odd one is kept, and may have moved. */
        const struct curve_point trio[] = {points[kept ? kept - 1 : 0], points[i],
                                           points[i + 1 < count ? i + 1 : i]};
        if (i % 2 == 0 || i + 1 == count || bend(&trio[1]) > corner)
            points[kept++] = points[i];
    }
    curve->points.count = kept;
}

void curve_add_point(struct curve *curve, struct curve_point point)
{
    size_t count = curve->points.count;
    if (count && point.time <= curve->points.items[count - 1].time) {
        curve->points.items[count - 1].value = point.value;
        return;
    }
    curve->readings++;
    if (count && count == curve->most)
        thin(curve);
    *array_push(&curve->points) = point;
}

void curve_add(void *state, uint64_t time, union value value, bool restart)
{
    struct curve *curve = state;
    const struct metric *metric = curve->series->metric;
    if (metric->type == TYPE_DOUBLE && !isfinite(value.d))
        return;
    if (curve->points.count == 0)
        curve->factor = metric_scale(metric, 1);
    else
        curve->total += metric_step(metric, curve->stored, value, restart);
    curve->stored = value;
    curve_add_point(curve, (struct curve_point){time, curve->total * curve->factor});
}

double curve_period_ns(const struct curve *curve)
{
    const struct curve_point *points = curve->points.items;
    return (double)(points[curve->points.count - 1].time - points[0].time) /
           (double)(curve->readings - 1);
}

size_t curve_locate(struct curve *curve, uint64_t time)
{
    const struct curve_point *points = curve->points.items;
    if (points[curve->cursor].time <= time && time < points[curve->cursor + 1].time)
        return curve->cursor;
    size_t before = array_count_up_to(&curve->points, time, time);
    return curve->cursor = MIN(MAX(before, 1), curve->points.count - 1) - 1;
}

uint64_t curve_next_point(struct curve *curve, uint64_t time)
{
    const struct curve_point *point = &curve->points.items[curve_locate(curve, time)];
    return time < point[0].time ? point[0].time : time < point[1].time ? point[1].time : UINT64_MAX;
}

double curve_slope(struct curve *curve, uint64_t time)
{
    const struct curve_point *point = &curve->points.items[curve_locate(curve, time)];
    if (time < point[0].time || time >= point[1].time)
        return NAN;
    return (point[1].value - point[0].value) / (double)(point[1].time - point[0].time);
}

void curve_free(struct curve *curve)
{
    free(curve->points.items);
}
