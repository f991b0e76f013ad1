/* The figures of each rank of a job, and the ranks that stand out. */
#include <stdlib.h>

#include "analysis/figures.h"
#include "analysis/summary_builder.h"
#include "model/roles.h"

static double role_value(const struct summary *summary, const struct sum *sums, const char *role)
{
    const struct metric_summary *metric = summary_role(summary, role);
    if (!metric || metric->kind == METRIC_DERIVED)
        return NAN;
    struct figures figures = sum_figures(&sums[metric - summary->metrics.items], metric);
    return figures_value(&figures, metric);
}

void ranks_take_totals(const struct summary *summary, struct part *part, const struct sum *sums)
{
    part->cpu_seconds = role_value(summary, sums, ROLE_CPU_TIME);
    part->queue_seconds = role_value(summary, sums, ROLE_QUEUE_TIME);
    part->footprint_bytes = role_value(summary, sums, ROLE_PEAK_MEMORY);
    part->peak_bytes = fmax(part->footprint_bytes, role_value(summary, sums, ROLE_PEAK_RSS));
}

static int by_rank(const void *left, const void *right)
{
    const struct rank_summary *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* A rank that waits in MPI spins, so its CPU time alone says little. */
static double computing_of(const struct rank_summary *rank)
{
    return rank->cpu_seconds - fmax(rank->mpi_seconds, 0);
}

static double memory_of(const struct rank_summary *rank)
{
    return rank->peak_bytes;
}

static void mark_outliers(struct diagnosis *diagnosis, double (*value)(const struct rank_summary *),
                          double least_difference)
{
    AUTO_FREE double *values = xcalloc(diagnosis->ranks.count, sizeof *values);
    size_t count = 0;
    array_for_each (rank, &diagnosis->ranks)
        if (!isnan(value(rank)))
            values[count++] = value(rank);
    if (count < 2)
        return;
    qsort(values, count, sizeof *values, doubles_compare);
    double median = values[(count - 1) / 2];
    array_for_each (rank, &diagnosis->ranks)
        rank->is_outlier |= fabs(value(rank) - median) > fmax(median / 2, least_difference);
}

void ranks_finish(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    struct diagnosis *diagnosis = &summary->diagnosis;
    array_for_each (part, &builder->parts)
        if (builder->is_job && part->rank >= 0)
            *array_push(&diagnosis->ranks) = (struct rank_summary){
                .rank = part->rank,
                .label = part->label,
                .host = part->host,
                .seconds = part_seconds(builder, part),
                .cpu_seconds = part->cpu_seconds,
                .queue_seconds = part->queue_seconds,
                .mpi_seconds = NAN,
                .peak_bytes = part->peak_bytes,
                .exit_status = part->exit_status,
                .signal = part->signal,
            };
    struct rank_summary *ranks = diagnosis->ranks.items;
    if (!ranks)
        return;
    qsort(ranks, diagnosis->ranks.count, sizeof *ranks, by_rank);
    array_for_each (waiting, &summary->profile.ranks) {
        struct rank_summary *rank = bsearch(&(struct rank_summary){.rank = waiting->rank}, ranks,
                                            diagnosis->ranks.count, sizeof *ranks, by_rank);
        if (rank)
            rank->mpi_seconds = waiting->mpi_seconds;
    }
    mark_outliers(diagnosis, computing_of, fmax(summary->seconds / 10, 0.05));
    mark_outliers(diagnosis, memory_of, 32 << 20);
}
