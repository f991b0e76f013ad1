#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "campaign/plan.h"
#include "campaign/statistics.h"

#define SAMPLE(...)                                                                                \
    ((struct sample){(double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)})

static void assert_near(double actual, double expected, double tolerance)
{
    if (!(fabs(actual - expected) <= tolerance))
        fail_msg("%.12g is not %.12g", actual, expected);
}

static void student_matches_tables(void **state)
{
    assert_near(statistics_student(0.95, 1), 12.7062047362, 1e-8);
    assert_near(statistics_student(0.95, 4), 2.7764451052, 1e-8);
    assert_near(statistics_student(0.99, 29), 2.7563859037, 1e-8);
    assert_near(statistics_student(0.95, 999999), 1.9599663568, 1e-7);
    assert_near(statistics_student(1 - 1e-8, 1), 2e8 / M_PI, 10);
}

static void the_ratio_matches_the_worked_example(void **state)
{
    struct ratio ratio =
        statistics_ratio(SAMPLE(100, 102, 98, 101, 99), SAMPLE(90, 93, 88, 92, 89), 0.95);
    assert_near(ratio.value, 0.90390, 5e-6);
    assert_near(ratio.low, 0.89550, 5e-6);
    assert_near(ratio.high, 0.91238, 5e-6);
    assert_int_equal(ratio.verdict, VERDICT_LESS);
}

static void a_block_counts_only_with_both_runs(void **state)
{
    struct ratio ratio = statistics_ratio(SAMPLE(100, 5000, 102, 98, NAN, 101, 99),
                                          SAMPLE(90, NAN, 93, 88, 1, 92, 89), 0.95);
    assert_int_equal(ratio.count, 5);
    assert_near(ratio.low, 0.89550, 5e-6);
}

static void no_interval_is_made_up(void **state)
{
    assert_int_equal(statistics_ratio(SAMPLE(1, -2, 3), SAMPLE(1, 2, 3), 0.95).verdict,
                     VERDICT_UNBOUNDED);
    assert_true(isnan(statistics_ratio(SAMPLE(0, 0), SAMPLE(1, 2), 0.95).value));
    assert_true(isnan(statistics_ratio(SAMPLE(-4, -4), SAMPLE(-2, -2), 0.95).value));
    struct ratio single = statistics_ratio(SAMPLE(2), SAMPLE(1), 0.95);
    assert_int_equal(single.verdict, VERDICT_TOO_FEW);
    assert_true(single.value == 0.5 && isnan(single.low));
    assert_true(isnan(statistics_mean(SAMPLE(NAN), 0.95).value));
}

static void nothing_falls_by_more_than_all_of_it(void **state)
{
    assert_true(statistics_ratio(SAMPLE(100, 101), SAMPLE(0, 900), 0.95).low == 0);
    assert_true(statistics_ratio(SAMPLE(100, 101), SAMPLE(-200, 900), 0.95).low < 0);
}

static void equal_samples_show_no_difference(void **state)
{
    struct random random = random_stream(1, 0);
    for (int round = 0; round < 1000; round++) {
        double values[7];
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] = 1e3 + (double)random_below(&random, 1000) / 7;
        struct sample sample = {values, COUNT_OF(values)};
        assert_int_equal(statistics_ratio(sample, sample, 0.95).verdict, VERDICT_NOT_SHOWN);
    }
}

static void large_counts_keep_their_spread(void **state)
{
    assert_near(statistics_mean(SAMPLE(1e15 + 1, 1e15 + 2, 1e15 + 3), 0.95).deviation, 1, 1e-9);
}

static void outliers_are_found_among_few_runs(void **state)
{
    bool flags[7] = {0}, steady[5] = {0};
    statistics_flag_outliers(SAMPLE(100, 102, NAN, 98, 160, 101, 99), flags);
    assert_memory_equal(flags, ((bool[7]){[4] = true}), sizeof flags);
    statistics_flag_outliers(SAMPLE(1000, 1000, 1000, 1000, 1001), steady);
    assert_memory_equal(steady, ((bool[5]){0}), sizeof steady);
}

static double uniform(struct random *random)
{
    return ((double)random_below(random, 1 << 30) + 0.5) / (1 << 30);
}

static double normal(struct random *random)
{
    double radius = sqrt(-2 * log(uniform(random)));
    return radius * cos(2 * M_PI * uniform(random));
}

/* Runs the same thing twice a block, in the campaign's order, on a machine that warms up. */
static bool interval_holds_1(uint64_t seed, size_t blocks)
{
    struct plan_stage stage = {.blocks = blocks, .members = {(size_t[]){0, 1}, 2}};
    struct plan plan = {.seed = seed, .configurations.count = 2, .stages = {&stage, 1}};
    struct order order = {.plan = &plan};
    struct random noise = random_stream(~seed, 0);
    double values[2][30], wander = 0;
    for (size_t run = 0; run < 2 * blocks; run++) {
        wander += 0.3 * normal(&noise);
        double drift = 0.5 * (double)run + 10 * (1 - exp(-(double)run / 8)) + wander;
        values[order_configuration(&order, run)][run / 2] = 100 + drift + 0.5 * normal(&noise);
    }
    struct ratio ratio = statistics_ratio((struct sample){values[0], blocks},
                                          (struct sample){values[1], blocks}, 0.95);
    return ratio.low <= 1 && 1 <= ratio.high;
}

static void a_against_a_holds_1_despite_drift(void **state)
{
    for (size_t blocks = 10; blocks <= 30; blocks += 20) {
        int held = 0;
        for (uint64_t seed = 0; seed < 1000; seed++)
            held += interval_holds_1(seed, blocks);
        print_message("%zu blocks: %d of 1000 intervals hold 1\n", blocks, held);
        assert_in_range(held, 930, 970);
    }
}

/* Log-normal runs with a spread of a factor of 2, where the true ratio is a third. */
static void skewed_runs_keep_the_level_and_the_power(void **state)
{
    struct random random = random_stream(1, 0);
    int contained = 0, shown = 0;
    for (int round = 0; round < 2000; round++) {
        double a[8], b[8];
        for (size_t i = 0; i < COUNT_OF(a); i++) {
            a[i] = 3 * pow(2, normal(&random));
            b[i] = pow(2, normal(&random));
        }
        struct ratio ratio = statistics_ratio((struct sample){a, COUNT_OF(a)},
                                              (struct sample){b, COUNT_OF(b)}, 0.95);
        contained += ratio.low <= 1.0 / 3 && 1.0 / 3 <= ratio.high;
        shown += ratio.verdict == VERDICT_LESS;
    }
    print_message("of 2000 intervals, %d contain the ratio and %d show it\n", contained, shown);
    assert_in_range(contained, 1870, 1930);
    /* The noncentral t distribution gives 77.6%. */
    assert_in_range(shown, 1490, 1615);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(student_matches_tables),
        cmocka_unit_test(the_ratio_matches_the_worked_example),
        cmocka_unit_test(a_block_counts_only_with_both_runs),
        cmocka_unit_test(no_interval_is_made_up),
        cmocka_unit_test(nothing_falls_by_more_than_all_of_it),
        cmocka_unit_test(equal_samples_show_no_difference),
        cmocka_unit_test(large_counts_keep_their_spread),
        cmocka_unit_test(outliers_are_found_among_few_runs),
        cmocka_unit_test(a_against_a_holds_1_despite_drift),
        cmocka_unit_test(skewed_runs_keep_the_level_and_the_power),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
