#include "analysis/regions/costs.h"

#include <stdlib.h>
#include <sys/param.h>

/* How many points a set of curves may have. With its fit, a point takes 250 bytes. */
enum { POINTS_OF_ENERGY = 1 << 17, POINTS_OF_OTHERS = 1 << 15, FEWEST_POINTS = 1 << 10 };
/* Of a struct shares, which then takes at most 6 MiB. */
enum { MOST_BINS = 1 << 18, FEWEST_BINS = 1 << 12, BINS_A_RECORD = 256 };

static enum scope sharing_scope(const struct trace_series *series)
{
    if (series->thread == series->location)
        return SCOPE_THREAD;
    return series->scope < SCOPE_HOST ? SCOPE_RUN : SCOPE_HOST;
}

void cost_curves_list(struct cost_curves *curves, const struct summary_builder *builder,
                      const struct trace_location *location)
{
    array_for_each (series, &location->series) {
        size_t metric = builder->metric_of[(*series)->metric->index];
        if (curves->wanted[metric] && !(*series)->part && sharing_scope(*series) == curves->scope)
            *array_push(curves) =
                (struct cost_curve){.curve.series = *series, .metric = metric, .among = curves};
    }
}

static bool makes_energy(const struct cost_curve *counter)
{
    enum energy_role role = counter->curve.series->energy;
    return (role == ENERGY_TOTAL && !counter->is_sum) || role == ENERGY_IN_TOTAL;
}

static void share_points(struct cost_curves *curves)
{
    size_t of_energy = 0;
    array_for_each (counter, curves)
        of_energy += makes_energy(counter);
    array_for_each (counter, curves) {
        size_t most = makes_energy(counter) ? POINTS_OF_ENERGY / MAX(of_energy, 1)
                                            : POINTS_OF_OTHERS / MAX(curves->count - of_energy, 1);
        counter->curve.most = MAX(most, FEWEST_POINTS);
    }
}

int cost_curves_read(struct cost_curves *curves, struct trace *trace)
{
    bool has_domain = false;
    array_for_each (counter, curves)
        has_domain |= counter->curve.series->energy == ENERGY_IN_TOTAL;
    array_for_each (counter, curves)
        counter->is_sum = has_domain && counter->curve.series->energy == ENERGY_TOTAL;
    share_points(curves);
    AUTO_FREE struct series_sink *sinks = xcalloc(curves->count, sizeof *sinks);
    array_for_each (counter, curves)
        sinks[counter - curves->items] =
            (struct series_sink){counter->curve.series, &counter->curve};
    return series_read(trace, sinks, curves->count, curve_add);
}

static bool can_be_shared(const struct cost_curve *counter)
{
    return counter->curve.series->scope != SCOPE_THREAD && counter->curve.points.count >= 2;
}

static bool have_same_users(const struct cost_curve *a, const struct cost_curve *b)
{
    return can_be_shared(a) && can_be_shared(b) &&
           a->curve.series->process == b->curve.series->process;
}

static struct shares *new_shares(const struct cost_curves *curves, const struct cost_curve *first,
                                 size_t most_bins)
{
    uint64_t from = UINT64_MAX, to = 0;
    array_for_each (counter, curves) {
        if (!have_same_users(counter, first))
            continue;
        from = MIN(from, counter->curve.points.items[0].time);
        to = MAX(to, array_last(&counter->curve.points)->time);
    }
    return shares_new(from, MAX(from, to), most_bins);
}

void cost_curves_share(struct cost_curves *curves, uint64_t records)
{
    size_t of_processes = 1;
    array_for_each (counter, curves)
        of_processes += counter->curve.series->scope == SCOPE_PROCESS;
    size_t bins = FEWEST_BINS + MIN(records, MOST_BINS / BINS_A_RECORD) * BINS_A_RECORD;
    array_for_each (first, curves) {
        if (first->shares || !can_be_shared(first))
            continue;
        size_t most = first->curve.series->process ? FEWEST_BINS + bins / of_processes : bins;
        struct shares *shares = *array_push(&curves->shares) = new_shares(curves, first, most);
        array_for_each (counter, curves)
            if (have_same_users(counter, first))
                counter->shares = shares;
    }
}

void cost_curves_divide(struct cost_curves *curves)
{
    for (size_t i = 0; i < curves->shares.count && !curves->is_divided; i++)
        shares_settle(curves->shares.items[i]);
    curves->is_divided = true;
}

void cost_curves_free(struct cost_curves *curves)
{
    array_for_each (counter, curves) {
        fit_free(counter->fit);
        curve_free(&counter->curve);
    }
    array_free_each(&curves->shares);
    free(curves->items);
}
