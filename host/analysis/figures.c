#include "analysis/figures.h"

#include "common/clock.h"

void sum_add(struct sum *sum, const struct sum *more)
{
    if (more->series == 0)
        return;
    if (sum->series == 0) {
        *sum = *more;
        return;
    }
    if (more->known) {
        bool is_first = sum->known == 0;
        sum->first = is_first || more->first < sum->first ? more->first : sum->first;
        sum->last = is_first || more->last > sum->last ? more->last : sum->last;
        sum->min = is_first ? more->min : fmin(sum->min, more->min);
        if (is_first || more->max > sum->max) {
            sum->max = more->max;
            sum->max_estimate = more->max_estimate;
        }
        sum->total += more->total;
        sum->fractional |= more->fractional;
        sum->fractional |= __builtin_add_overflow(sum->whole, more->whole, &sum->whole);
        sum->fell |= more->fell;
        sum->area += more->area;
        sum->weight += more->weight;
    }
    sum->series += more->series;
    sum->known += more->known;
    sum->samples += more->samples;
    quality_add(&sum->quality, &more->quality);
}

void sum_add_widest(struct sum *sum, const struct sum *more)
{
    if (more->scope > sum->scope)
        *sum = *more;
    else if (more->scope == sum->scope)
        sum_add(sum, more);
}

struct figures figures_unknown(void)
{
    return (struct figures){.total = NAN,
                            .seconds = NAN,
                            .rate = NAN,
                            .min = NAN,
                            .mean = NAN,
                            .max = NAN,
                            .quality = QUALITY_EXACT};
}

struct figures sum_figures(const struct sum *sum, const struct metric_summary *metric)
{
    struct figures figures = figures_unknown();
    if (sum->series == 0)
        return figures;
    figures.samples = sum->samples;
    figures.quality = sum->quality;
    bool is_level_after_all =
        sum->quality.invalid && sum->fell && isfinite(sum->area / sum->weight);
    if (sum->known == 0 || (sum->quality.invalid && !is_level_after_all))
        return figures;

    if (metric->definition.is_peak) {
        figures.max = sum->max;
        if (!figures.quality.estimate)
            figures.quality.estimate = sum->max_estimate;
        return figures;
    }
    if (metric->kind == METRIC_GAUGE || is_level_after_all) {
        figures.min = sum->min;
        figures.max = sum->max;
        figures.mean = fmax(sum->min, fmin(sum->max, sum->area / sum->weight));
        return figures;
    }
    if (sum->known < sum->series && !figures.quality.partial)
        figures.quality.partial = "some threads, processes or ranks have too few readings to count";
    figures.is_whole = !sum->fractional;
    figures.whole = sum->whole;
    figures.total = (double)sum->total;
    figures.seconds = (double)(sum->last - sum->first) / NS_PER_S;
    if (figures.seconds > 0)
        figures.rate = figures.total / figures.seconds;
    return figures;
}

double figures_value(const struct figures *figures, const struct metric_summary *metric)
{
    if (metric->definition.is_peak)
        return figures->max;
    return metric->kind == METRIC_GAUGE ? figures->mean : figures->total;
}

void spread_add(struct spread *spread, double value, const char *at)
{
    if (isnan(value))
        return;
    if (spread->count == 0 || value < spread->min) {
        spread->min = value;
        spread->min_at = at;
    }
    if (spread->count == 0 || value > spread->max) {
        spread->max = value;
        spread->max_at = at;
    }
    /* Welford's update. All ranks or threads are there, so this is the population's deviation. */
    double squares = spread->deviation * spread->deviation * (double)spread->count++;
    double step = value - spread->mean;
    spread->mean += step / (double)spread->count;
    spread->deviation = sqrt((squares + step * (value - spread->mean)) / (double)spread->count);
}
