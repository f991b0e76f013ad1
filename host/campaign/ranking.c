/* The order of a campaign's configurations, and those that no other beats in energy and time. */
#include <stdlib.h>

#include "campaign/results.h"

static double mean_of(const struct column *column, size_t configuration)
{
    return column->cells[configuration].mean[ALL_RUNS].value;
}

static int by_mean(const void *left, const void *right, void *column)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    double x = mean_of(column, a), y = mean_of(column, b);
    return x == y ? (a > b) - (a < b) : (x > y) - (x < y);
}

static bool is_on_front(const struct results *results, size_t own)
{
    const struct column *energy = &results->columns.items[COLUMN_ENERGY];
    const struct column *time = &results->columns.items[COLUMN_SECONDS];
    double joules = mean_of(energy, own), seconds = mean_of(time, own);
    for (size_t i = 0; i < results->plan.configurations.count; i++)
        if (mean_of(energy, i) <= joules && mean_of(time, i) <= seconds &&
            (mean_of(energy, i) < joules || mean_of(time, i) < seconds))
            return false;
    return !isnan(joules);
}

void results_rank(struct results *results)
{
    const struct column *column = results->headline;
    for (size_t i = 0; i < results->plan.configurations.count; i++) {
        results->rows[i].is_on_front = is_on_front(results, i);
        if (!isnan(mean_of(column, i)))
            *array_push(&results->ranking) = i;
    }
    size_t count = results->ranking.count;
    if (count < 2)
        return;
    qsort_r(results->ranking.items, count, sizeof(size_t), by_mean, (void *)column);
    /* The data chose the first, so the correction is for every pair that could have been taken. */
    double pairs = (double)count * (double)(count - 1) / 2;
    double confidence = 1 - (1 - results->plan.confidence) / pairs;
    for (size_t place = 1; place < count; place++) {
        size_t own = results->ranking.items[place];
        results->rows[own].to_first =
            statistics_ratio(results_sample(results, column, results->ranking.items[0]),
                             results_sample(results, column, own), confidence);
    }
}
