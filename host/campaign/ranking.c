/* The order of a campaign's configurations, and those that no other beats in energy and time. */
#include <fnmatch.h>
#include <stdlib.h>

#include "campaign/outcome.h"
#include "campaign/results.h"

static double mean_of(const struct column *column, size_t configuration)
{
    return column->cells[configuration].mean[ALL_RUNS].value;
}

static int by_merit(const void *left, const void *right, void *context)
{
    const struct results *results = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    double x = mean_of(results->headline, a), y = mean_of(results->headline, b);
    if (x == y)
        return COMPARE(a, b);
    return (x > y) == results->ranks_most_first ? -1 : 1;
}

/* True of work for a cost, such as MB/J or tokens/s, which its formula or else its unit shows. */
static bool more_is_better(const struct results *results, size_t configuration)
{
    const struct metric *metric = &results->headline->metric;
    const struct plan *plan = &results->plan;
    CLEANUP(entry_free) struct log_entry mean_run = entry_new(ENTRY_OTHER);
    array_for_each (column, &results->columns)
        if (column->measured)
            entry_set_value(&mean_run,
                            (struct run_value){.name = column->metric.name,
                                               .unit = column->metric.unit,
                                               .number = mean_of(column, configuration)});
    if (plan_defines(&plan->derive, metric->name) &&
        derived_falls_with_cost(&mean_run, plan, &plan->configurations.items[configuration],
                                metric->name))
        return true;
    return fnmatch("!(?([mukM])@(J|Wh|s))/@(?([mk])@(J|W|Wh)|?(m)s|sec|min|h)", metric->unit,
                   FNM_EXTMATCH | FNM_PATHNAME) == 0;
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
    if (!count)
        return;
    results->ranks_most_first = results->revision.best == BEST_BY_METRIC
                                    ? more_is_better(results, results->ranking.items[0])
                                    : results->revision.best == BEST_MOST;
    qsort_r(results->ranking.items, count, sizeof(size_t), by_merit, results);
    /* The data chose the first, so the correction is for every pair that could have been taken. */
    double pairs = (double)count * (double)(count - 1) / 2;
    double confidence = 1 - (1 - results->plan.confidence) / pairs;
    for (size_t place = 1; place < count; place++) {
        size_t own = results->ranking.items[place];
        results->rows[own].to_first =
            statistics_ratio(results_sample(results, column, results->ranking.items[0]),
                             results_sample(results, column, own), confidence);
        results->rows[own].is_tied = results->rows[own].to_first.verdict !=
                                     (results->ranks_most_first ? VERDICT_LESS : VERDICT_MORE);
    }
}
