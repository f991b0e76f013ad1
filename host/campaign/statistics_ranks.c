/* Wilcoxon's signed-rank test over the blocks, and the effect sizes that go with pairs. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "campaign/statistics.h"

enum { MOST_FOR_EXACT_TEST = 50 };

static int by_size(const void *left, const void *right)
{
    return COMPARE(fabs(*(const double *)left), fabs(*(const double *)right));
}

/* Of all ways to give the ranks signs, the share whose positive ones sum to `limit` or less. */
static double exact_tail(const size_t *ranks, size_t count, size_t limit)
{
    AUTO_FREE double *ways = xcalloc(limit + 1, sizeof *ways);
    ways[0] = 1;
    for (size_t i = 0; i < count; i++)
        for (size_t sum = limit; sum >= ranks[i]; sum--)
            ways[sum] += ways[sum - ranks[i]];
    double all = 0;
    for (size_t sum = 0; sum <= limit; sum++)
        all += ways[sum];
    return ldexp(all, -(int)count);
}

struct rank_test statistics_rank_test(struct sample baseline, struct sample candidate)
{
    AUTO_FREE double *steps = xcalloc(baseline.count, sizeof *steps);
    for (size_t i = 0; i < baseline.count; i++)
        steps[i] = candidate.values[i] - baseline.values[i];
    struct mean step =
        statistics_mean((struct sample){.values = steps, .count = baseline.count}, 0.95);
    if (step.count < 2)
        return (struct rank_test){.p = NAN, .rank_biserial = NAN, .cohens_d = NAN};
    size_t count = 0;
    for (size_t i = 0; i < baseline.count; i++)
        if (!isnan(steps[i]) && steps[i] != 0)
            steps[count++] = steps[i];
    if (!count)
        return (struct rank_test){.p = 1};
    qsort(steps, count, sizeof *steps, by_size);

    /* Ties share their mean rank. Doubled, that is a whole number. */
    AUTO_FREE size_t *ranks = xcalloc(count, sizeof *ranks);
    double above = 0, below = 0, squares = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && fabs(steps[end]) == fabs(steps[first]))
            end++;
        for (size_t i = first; i < end; i++) {
            ranks[i] = first + end + 1;
            *(steps[i] > 0 ? &above : &below) += (double)ranks[i];
            squares += (double)ranks[i] * (double)ranks[i];
        }
    }
    double p = count <= MOST_FOR_EXACT_TEST
                   ? 2 * exact_tail(ranks, count, (size_t)fmin(above, below))
                   : erfc(fabs(above - below) / sqrt(2 * squares));
    return (struct rank_test){.p = fmin(p, 1),
                              .rank_biserial = (above - below) / (above + below),
                              .cohens_d = step.deviation > 0 ? step.value / step.deviation : NAN};
}
