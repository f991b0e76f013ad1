/* The shares and the fit of docs/design-region-costs.md, on programs whose true costs are known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "analysis/regions/fit.h"
#include "common/clock.h"

#define assert_within(a, b, tolerance) assert_true(fabs((a) - (b)) <= (tolerance))

enum { BUSY = TERM_FIRST_REGION, ASLEEP, TERM_COUNT };

/* A thread that uses `load` of a CPU for a second. */
static struct curve cpu_time(double load)
{
    struct curve cpu = {.most = 64};
    curve_add_point(&cpu, (struct curve_point){0, 0});
    curve_add_point(&cpu, (struct curve_point){NS_PER_S, load * NS_PER_S});
    return cpu;
}

/* What the first of two threads gets of a second that both spend in a region. */
static double first_share(double first_load, double second_load)
{
    CLEANUP(curve_free) struct curve first = cpu_time(first_load), second = cpu_time(second_load);
    AUTO_FREE struct shares *shares = shares_new(0, NS_PER_S, 4096);
    shares_claim(shares, &first, 0, NS_PER_S, true);
    shares_claim(shares, &second, 0, NS_PER_S, true);
    shares_settle(shares);
    double share = share_ns(shares_of(shares, &first, 0, NS_PER_S)) / NS_PER_S;
    assert_within(share + share_ns(shares_of(shares, &second, 0, NS_PER_S)) / NS_PER_S, 1, 1e-6);
    return share;
}

static void threads_divide_by_cpu_time_or_else_equally(void **state)
{
    assert_within(first_share(1, 1), 0.5, 1e-6);
    assert_within(first_share(0.75, 0.25), 0.75, 1e-6);
    assert_within(first_share(0, 1), 0, 1e-6);
    assert_within(first_share(0, 0), 0.5, 1e-6);
}

static void the_regression_finds_exact_unknowns(void **state)
{
    CLEANUP(regression_free) struct regression problem = regression_of(3);
    for (int i = 0; i < 20; i++) {
        struct coefficient row[] = {{0, i % 3}, {1, i % 5 - 2}};
        regression_add(&problem, row, COUNT_OF(row), 4 * row[0].value - 7 * row[1].value, 1);
    }
    regression_solve(&problem, 10, 0);
    assert_within(problem.solution[0], 4, 1e-4);
    assert_within(problem.solution[1], -7, 1e-4);
    /* No equation tells of the third, so it keeps its prior. */
    assert_within(regression_variance(&problem, (double[]){0, 0, 1}), 100, 1e-6);
}

/* For 10 s, a thread is busy for 7 ms and then asleep for 16. The counter is read every 10 ms. */
enum { RUN_MS = 10120, BUSY_MS = 7, ROUND_MS = 23, INTERVAL_MS = 10 };

/* Returns what the line between the readings gives the busy region. */
static double fit_rounds(double busy_watts, double asleep_watts, struct correction *corrections)
{
    struct trace_series series = {.energy = ENERGY_IN_TOTAL};
    CLEANUP(curve_free) struct curve curve = {.series = &series, .most = 4096};
    double joules = 0, by_line = 0;
    for (uint64_t ms = 0; ms <= RUN_MS; ms++) {
        if (ms % INTERVAL_MS == 0)
            curve_add_point(&curve, (struct curve_point){ms * NS_PER_MS, joules});
        joules += (ms % ROUND_MS < BUSY_MS ? busy_watts : asleep_watts) / 1000;
    }
    for (uint64_t ms = 0; ms < RUN_MS; ms++)
        if (ms % ROUND_MS < BUSY_MS)
            by_line += curve_slope(&curve, ms * NS_PER_MS) * NS_PER_MS;

    struct terms terms = {.count = TERM_COUNT};
    struct fit *fit = fit_new(&curve, &terms);
    for (uint64_t begin = 0; begin < RUN_MS * NS_PER_MS; begin += ROUND_MS * NS_PER_MS) {
        uint64_t turn = begin + BUSY_MS * NS_PER_MS, end = begin + ROUND_MS * NS_PER_MS;
        fit_note(fit, &(struct term_call){.term = BUSY, .begin = begin, .end = turn});
        fit_note(fit, &(struct term_call){.term = ASLEEP, .begin = turn, .end = end});
    }
    fit_solve(fit, corrections);
    fit_free(fit);
    return by_line;
}

static void the_fit_gives_back_what_the_line_smears(void **state)
{
    const double truth = 100.0 * BUSY_MS / ROUND_MS * RUN_MS / 1000;
    struct correction corrections[TERM_COUNT];
    double by_line = fit_rounds(100, 10, corrections);
    assert_true(by_line < 0.8 * truth);
    assert_within(by_line + corrections[BUSY].shift, truth, 0.01 * truth);
    assert_within(by_line + corrections[BUSY].shift, truth, corrections[BUSY].bound);
    assert_true(corrections[BUSY].bound < 0.2 * truth);
    assert_within(corrections[BUSY].shift + corrections[ASLEEP].shift, 0, 1e-3 * truth);
}

static void a_steady_rate_needs_no_correction(void **state)
{
    struct correction corrections[TERM_COUNT];
    double by_line = fit_rounds(40, 40, corrections);
    assert_within(corrections[BUSY].shift, 0, 1e-6 * by_line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_divide_by_cpu_time_or_else_equally),
        cmocka_unit_test(the_regression_finds_exact_unknowns),
        cmocka_unit_test(the_fit_gives_back_what_the_line_smears),
        cmocka_unit_test(a_steady_rate_needs_no_correction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
