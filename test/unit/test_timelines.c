#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "analysis/regions/curve.h"
#include "analysis/tally.h"
#include "common/clock.h"

#define assert_near(a, b) assert_true(fabs((a) - (b)) <= 1e-9 * fabs(b))

static const struct metric counter = {.mode = MODE_ACCUMULATED, .base = 10};
static const struct metric gauge = {.mode = MODE_ABSOLUTE, .timing = TIMING_POINT, .base = 10};

static struct tally start(struct trace_series *series, const struct metric *metric, size_t buckets)
{
    static const struct span second = {0, NS_PER_S};
    *series = (struct trace_series){.metric = metric, .quality = QUALITY_EXACT};
    struct tally tally;
    tally_start(&tally, series, &second, false);
    tally.grid = grid_new(&second, buckets);
    return tally;
}

static void buckets_keep_peaks_and_add_up(void **state)
{
    struct trace_series series;
    struct tally tally = start(&series, &counter, 7);
    uint64_t count = 0;
    for (uint64_t ms = 0; ms <= 1000; ms++) {
        count += ms == 500 ? 1000 : 1;
        tally_add(&tally, ms * NS_PER_MS, (union value){count}, false);
    }
    assert_true(tally_finish(&tally).whole == 1999);
    CLEANUP(timeline_free) struct timeline timeline = grid_finish(tally.grid, false);
    double total = 0;
    for (size_t i = 0; i < timeline.count; i++) {
        uint64_t ns = timeline_time(&timeline, i + 1) - timeline_time(&timeline, i);
        total += timeline.buckets[i].mean * (double)ns / NS_PER_S;
        assert_near(timeline.buckets[i].min, 1000.0);
        assert_near(timeline.buckets[i].max, i == 3 ? 1e6 : 1000);
    }
    assert_near(total, 1999.0);
}

static void a_gauge_is_unknown_outside_its_samples(void **state)
{
    struct trace_series series;
    struct tally tally = start(&series, &gauge, 10);
    tally_add(&tally, 200 * NS_PER_MS, (union value){10}, false);
    tally_add(&tally, 400 * NS_PER_MS, (union value){30}, false);
    CLEANUP(timeline_free) struct timeline timeline = grid_finish(tally.grid, true);
    assert_true(isnan(timeline.buckets[1].mean) && isnan(timeline.buckets[4].mean));
    assert_near(timeline.buckets[2].mean, 15.0);
    assert_near(timeline.buckets[3].min, 20.0);
    assert_near(timeline.buckets[3].max, 30.0);
}

static void a_full_curve_stays_bounded_and_keeps_its_corner(void **state)
{
    struct trace_series series = {.metric = &counter};
    CLEANUP(curve_free) struct curve curve = {.series = &series, .most = 64};
    unsigned seed = 1;
    uint64_t count = 0, at_corner = 0;
    for (uint64_t time = 0; time <= 100000; time++) {
        curve_add(&curve, time, (union value){count}, false);
        assert_true(curve.points.count <= curve.most);
        at_corner = time == 31415 ? count : at_corner;
        count += (time < 31415 ? 1000 : 5000) + (uint64_t)rand_r(&seed) % 10;
    }
    double rise = 0;
    for (uint64_t time = 0; time < 31415; time++)
        rise += curve_slope(&curve, time);
    assert_true(fabs(rise - (double)at_corner) < 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_keep_peaks_and_add_up),
        cmocka_unit_test(a_gauge_is_unknown_outside_its_samples),
        cmocka_unit_test(a_full_curve_stays_bounded_and_keeps_its_corner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
