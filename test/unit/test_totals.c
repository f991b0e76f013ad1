/* The figures of a series, each worked out by hand from the rules of docs/format.md. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/tally.h"
#include "common/clock.h"

#define assert_near(a, b) assert_true(fabs((a) - (b)) <= 1e-9 * fabs((double)(b)))
#define READINGS(...) ((const struct timed_value[]){__VA_ARGS__, {.second = -1}})

struct timed_value {
    int second;
    uint64_t value;
    bool restart;
};

static const struct span whole_run = {.to = 10 * NS_PER_S};

static struct span window(double from, double to)
{
    return (struct span){(uint64_t)(from * NS_PER_S), (uint64_t)(to * NS_PER_S), true, true};
}

static struct metric metric_of(enum metric_mode mode, enum metric_timing timing)
{
    return (struct metric){.mode = mode, .timing = timing, .base = 10};
}

static struct sum sum_of(struct metric metric, struct span span, const struct timed_value *readings)
{
    struct trace_series series = {.metric = &metric, .scope = SCOPE_RUN, .quality = QUALITY_EXACT};
    struct tally tally;
    tally_start(&tally, &series, &span, false);
    for (; readings->second >= 0; readings++)
        tally_add(&tally, (uint64_t)readings->second * NS_PER_S,
                  (union value){.u = readings->value}, readings->restart);
    return tally_finish(&tally);
}

static struct figures figures_of(struct metric metric, struct span span,
                                 const struct timed_value *readings)
{
    struct sum sum = sum_of(metric, span, readings);
    struct metric_summary summary = {
        .definition = metric, .kind = metric.mode == MODE_ABSOLUTE ? METRIC_GAUGE : METRIC_COUNTER};
    return sum_figures(&sum, &summary);
}

static const struct metric running = {.mode = MODE_ACCUMULATED, .base = 10};

static void a_running_count_is_last_minus_first_to_the_last_digit(void **state)
{
    uint64_t rise = (1ULL << 60) + 1;
    struct figures figures =
        figures_of(running, whole_run, READINGS({0, 7}, {4, 9}, {10, 7 + rise}));
    assert_true(figures.is_whole && figures.whole == rise);
    assert_near(figures.rate, (double)rise / 10);
    assert_null(figures.quality.estimate);
}

static void one_reading_gives_no_total(void **state)
{
    assert_true(isnan(figures_of(running, whole_run, READINGS({0, 7})).total));
}

static void the_scale_applies(void **state)
{
    struct metric milli = {.mode = MODE_ACCUMULATED, .base = 10, .exponent = -3};
    struct metric kibi = {.mode = MODE_ACCUMULATED, .base = 2, .exponent = 10};
    assert_near(figures_of(milli, whole_run, READINGS({0, 0}, {1, 1500})).total, 1.5);
    assert_true(figures_of(kibi, whole_run, READINGS({0, 0}, {1, 3})).whole == 3072);
}

static void a_fall_is_invalid_unless_it_is_a_restart(void **state)
{
    struct figures restarted =
        figures_of(running, whole_run, READINGS({0, 10}, {1, 30}, {2, 5, true}, {3, 9}));
    assert_near(restarted.total, 24);
    assert_null(restarted.quality.invalid);
    struct figures fell =
        figures_of(running, whole_run, READINGS({0, 10}, {1, 30}, {2, 5}, {3, 9}));
    assert_non_null(fell.quality.invalid);
    assert_true(isnan(fell.total));
    assert_near(fell.max, 30);
}

static void a_window_between_readings_is_an_estimate(void **state)
{
    const struct timed_value *readings = READINGS({0, 0}, {2, 20}, {4, 100}, {6, 110});
    struct figures on_readings = figures_of(running, window(2, 4), readings);
    assert_true(on_readings.is_whole && on_readings.whole == 80);
    assert_null(on_readings.quality.estimate);
    struct figures between = figures_of(running, window(1, 5), readings);
    assert_near(between.total, 10 + 80 + 5);
    assert_non_null(between.quality.estimate);
}

static void a_relative_value_counts_where_its_timing_says(void **state)
{
    const struct timed_value *readings = READINGS({0, 1}, {2, 20}, {4, 400}, {6, 8000});
    static const double in_window[] = {
        [TIMING_LAST] = 10 + 200, [TIMING_NEXT] = 0.5 + 10, [TIMING_POINT] = 20};
    for (enum metric_timing timing = TIMING_POINT; timing <= TIMING_NEXT; timing++) {
        struct metric metric = metric_of(MODE_RELATIVE, timing);
        assert_near(figures_of(metric, whole_run, readings).total, 8421);
        double middle = figures_of(metric, window(1, 3), readings).total;
        assert_near(middle, in_window[timing]);
        assert_near(figures_of(metric, window(0, 1), readings).total + middle +
                        figures_of(metric, window(3, 10), readings).total,
                    8421);
    }
}

static void a_level_is_averaged_over_time_as_its_timing_says(void **state)
{
    const struct timed_value *readings = READINGS({0, 10}, {1, 20}, {4, 60});
    static const double means[] = {[TIMING_POINT] = (15 + 3 * 40) / 4.0,
                                   [TIMING_LAST] = (20 + 3 * 60) / 4.0,
                                   [TIMING_NEXT] = (10 + 3 * 20) / 4.0};
    for (enum metric_timing timing = TIMING_POINT; timing <= TIMING_NEXT; timing++) {
        struct figures figures = figures_of(metric_of(MODE_ABSOLUTE, timing), whole_run, readings);
        assert_near(figures.mean, means[timing]);
        assert_true(figures.min == 10 && figures.max == 60 && isnan(figures.total));
    }
}

static void a_peak_from_before_the_window_is_an_upper_bound(void **state)
{
    struct metric peak = metric_of(MODE_ABSOLUTE, TIMING_POINT);
    peak.is_peak = true;
    const struct timed_value *readings = READINGS({0, 10}, {2, 50}, {4, 50}, {6, 50});
    struct figures whole = figures_of(peak, whole_run, readings);
    assert_true(whole.max == 50 && isnan(whole.mean) && !whole.quality.estimate);
    struct figures late = figures_of(peak, window(3, 5), readings);
    assert_true(late.max == 50 && late.quality.estimate);
}

static void only_the_widest_series_are_added(void **state)
{
    struct sum run = sum_of(running, whole_run, READINGS({0, 0}, {1, 100})), total = {0};
    struct sum thread = sum_of(running, whole_run, READINGS({0, 0}, {1, 30}));
    thread.scope = SCOPE_THREAD;
    sum_add_widest(&total, &thread);
    sum_add_widest(&total, &thread);
    assert_true(total.whole == 60);
    sum_add_widest(&total, &run);
    sum_add_widest(&total, &thread);
    assert_true(total.whole == 100);
}

static void a_counter_that_pauses_and_catches_up_shows_no_peak_of_power(void **state)
{
    struct power power = {0};
    for (int tick = 0; tick < 100; tick++)
        power_add(&power, 100 * NS_PER_MS, tick == 50 ? 0 : tick == 51 ? 10 : 5);
    double seconds;
    assert_near(power_peak(&power, 0, &seconds), 50);
    assert_true(isnan(power_peak(&power, 20, &seconds)) && isnan(seconds));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_running_count_is_last_minus_first_to_the_last_digit),
        cmocka_unit_test(one_reading_gives_no_total),
        cmocka_unit_test(the_scale_applies),
        cmocka_unit_test(a_fall_is_invalid_unless_it_is_a_restart),
        cmocka_unit_test(a_window_between_readings_is_an_estimate),
        cmocka_unit_test(a_relative_value_counts_where_its_timing_says),
        cmocka_unit_test(a_level_is_averaged_over_time_as_its_timing_says),
        cmocka_unit_test(a_peak_from_before_the_window_is_an_upper_bound),
        cmocka_unit_test(only_the_widest_series_are_added),
        cmocka_unit_test(a_counter_that_pauses_and_catches_up_shows_no_peak_of_power),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
