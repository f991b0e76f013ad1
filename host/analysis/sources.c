#include "analysis/sources.h"

#include <stdlib.h>
#include <sys/param.h>

/* For the curves that make the energy, and for the others. With its fit, a point takes 250 bytes.
 */
enum { POINTS_OF_ENERGY = 1 << 17, POINTS_OF_OTHERS = 1 << 15, FEWEST_POINTS = 1 << 10 };
/* Of a struct shares, which then takes at most 6 MiB. */
enum { MOST_BINS = 1 << 18, FEWEST_BINS = 1 << 12, BINS_A_RECORD = 256 };

static enum reach reach_of(const struct trace_series *series)
{
    if (series->thread == series->location)
        return OF_THREAD;
    return series->scope < SCOPE_HOST ? OF_RUN : OF_HOST;
}

void sources_list(struct sources *sources, const struct archive *archive,
                  const struct trace_location *const *locations, size_t count)
{
    for (size_t i = 0; i < count; i++)
        array_for_each (series, &locations[i]->series) {
            size_t metric = archive->metrics[(*series)->metric->index];
            if (sources->wanted[metric] && !(*series)->part && reach_of(*series) == sources->reach)
                *array_push(sources) = (struct source){{*series}, metric, archive, sources};
        }
}

static bool makes_energy(const struct source *source)
{
    enum energy_role role = source->curve.series->energy;
    return (role == ENERGY_TOTAL && !source->is_sum) || role == ENERGY_IN_TOTAL;
}

static void share_points(struct sources *sources)
{
    size_t of_energy = 0;
    array_for_each (source, sources)
        of_energy += makes_energy(source);
    array_for_each (source, sources) {
        size_t most = makes_energy(source) ? POINTS_OF_ENERGY / MAX(of_energy, 1)
                                           : POINTS_OF_OTHERS / MAX(sources->count - of_energy, 1);
        source->curve.most = most > FEWEST_POINTS ? most : FEWEST_POINTS;
    }
}

struct filling {
    uint64_t shift;
    size_t slots;
    struct curve **by_slot;
};

static int on_sample(void *context, const struct trace_sample *sample)
{
    const struct filling *filling = context;
    for (size_t i = 0; i < sample->count; i++) {
        size_t slot = sample->series[i]->slot;
        if (slot < filling->slots && filling->by_slot[slot])
            curve_add(filling->by_slot[slot], sample->time + filling->shift, sample->values[i],
                      sample->restart);
    }
    return 0;
}

/* The sources of one location follow each other. */
int sources_read(struct sources *sources)
{
    bool has_domain = false;
    array_for_each (source, sources)
        has_domain |= source->curve.series->energy == ENERGY_IN_TOTAL;
    array_for_each (source, sources)
        source->is_sum = has_domain && source->curve.series->energy == ENERGY_TOTAL;
    share_points(sources);
    int error = 0;
    for (size_t i = 0; i < sources->count && !error;) {
        const struct archive *archive = sources->items[i].archive;
        const struct trace_location *location = sources->items[i].curve.series->location;
        AUTO_FREE struct curve **by_slot = xcalloc(location->series.count, sizeof *by_slot);
        for (; i < sources->count && sources->items[i].curve.series->location == location; i++)
            by_slot[sources->items[i].curve.series->slot] = &sources->items[i].curve;
        struct filling filling = {(uint64_t)archive->shift, location->series.count, by_slot};
        error = trace_read_some(archive->trace, &location, 1,
                                &(struct trace_visitor){.context = &filling, .sample = on_sample});
    }
    return error;
}

static bool can_be_shared(const struct source *source)
{
    return source->curve.series->scope != SCOPE_THREAD && source->curve.points.count >= 2;
}

static bool have_same_users(const struct source *a, const struct source *b)
{
    return can_be_shared(a) && can_be_shared(b) &&
           a->curve.series->process == b->curve.series->process;
}

static struct shares *new_shares(const struct sources *sources, const struct source *first,
                                 size_t most_bins)
{
    uint64_t from = UINT64_MAX, to = 0;
    array_for_each (source, sources) {
        if (!have_same_users(source, first))
            continue;
        from = MIN(from, source->curve.points.items[0].time);
        to = MAX(to, source->curve.points.items[source->curve.points.count - 1].time);
    }
    return shares_new(from, MAX(from, to), most_bins);
}

void sources_share(struct sources *sources, uint64_t records)
{
    size_t of_processes = 1;
    array_for_each (source, sources)
        of_processes += source->curve.series->scope == SCOPE_PROCESS;
    size_t bins = FEWEST_BINS + MIN(records, MOST_BINS / BINS_A_RECORD) * BINS_A_RECORD;
    array_for_each (first, sources) {
        if (first->shares || !can_be_shared(first))
            continue;
        size_t most = first->curve.series->process ? FEWEST_BINS + bins / of_processes : bins;
        struct shares *shares = *array_push(&sources->shares) = new_shares(sources, first, most);
        array_for_each (source, sources)
            if (have_same_users(source, first))
                source->shares = shares;
    }
}

void sources_divide(struct sources *sources)
{
    for (size_t i = 0; i < sources->shares.count && !sources->is_divided; i++)
        shares_settle(sources->shares.items[i]);
    sources->is_divided = true;
}

void sources_free(struct sources *sources)
{
    array_for_each (source, sources) {
        fit_free(source->fit);
        curve_free(&source->curve);
    }
    array_for_each (shares, &sources->shares)
        shares_free(*shares);
    free(sources->shares.items);
    free(sources->items);
}
