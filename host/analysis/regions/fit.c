#include "analysis/regions/fit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

/*
 * RAPL's counters move about once a millisecond, so a reading is up to that old. The fit is tried
 * with several such lags. What remains of the lag blurs each boundary.
 */
#define LAG_STEP_NS (500 * NS_PER_US)
#define LEAST_BLUR_NS (200.0 * NS_PER_US)
enum { MOST_LAGS = 3 };

struct fit {
    size_t count;
    struct mixes by_lag[MOST_LAGS];
};

struct solution {
    const struct mixes *mixes;
    struct regression problem; /* its unknowns are the terms' excesses over the level */
    double *levels;            /* by stretch: the part of the rate that the mix leaves */
    double unsteadiness;       /* the sum of the level's steps */
};

/* For a region and all inside it, summed over the stretches. */
struct account {
    double amount;
    /* Of the stretches that it fills only in part: */
    double rise;
    double leaning;   /* errors that may all go one way */
    double variance;  /* of those that chance decides */
    double *reliance; /* by term: how the amount changes with that term's excess */
};

struct fit *fit_new(struct curve *curve, const struct terms *terms)
{
    struct fit *fit = xcalloc(1, sizeof *fit);
    fit->count = curve->series->energy == ENERGY_NONE ? 1 : MOST_LAGS;
    for (size_t i = 0; i < fit->count; i++)
        fit->by_lag[i] = mixes_of(curve, terms, i * LAG_STEP_NS);
    return fit;
}

void fit_free(struct fit *fit)
{
    for (size_t i = 0; fit && i < fit->count; i++)
        mixes_free(&fit->by_lag[i]);
    free(fit);
}

void fit_note(struct fit *fit, const struct term_call *call)
{
    for (size_t i = 0; i < fit->count; i++)
        mixes_note(&fit->by_lag[i], call);
}

static double usual_ns(const struct mixes *mixes)
{
    const struct curve_point *points = mixes->curve->points.items;
    return (double)(points[mixes->count].time - points[0].time) / (double)mixes->count;
}

/* What is read rarely moves coarsely too. */
static double blur_ns(const struct mixes *mixes)
{
    return fmax(LEAST_BLUR_NS, curve_period_ns(mixes->curve) / 50);
}

/* A reading is off by some amount, which spoils the rate of a short stretch more. */
static double roughness(const struct mixes *mixes, const struct mix *mix)
{
    return fmax(1, usual_ns(mixes) / mix->ns);
}

/* The change of the mix, from one stretch to the next, explains that of the rate. */
static void add_equation(struct regression *problem, const struct mix *before,
                         const struct mix *after, double weight)
{
    double changes[MOST_TERMS];
    memset(changes, 0, problem->size * sizeof *changes);
    array_for_each (portion, after)
        changes[portion->term] += portion->fraction;
    array_for_each (portion, before)
        changes[portion->term] -= portion->fraction;
    const double rounding = 1e-6;
    struct coefficient row[MOST_TERMS];
    size_t count = 0;
    for (size_t term = 0; term < problem->size; term++)
        if (fabs(changes[term]) > rounding)
            row[count++] = (struct coefficient){term, changes[term]};
    regression_add(problem, row, count, after->rate - before->rate, weight);
}

static void find_excesses(const struct mixes *mixes, struct regression *problem)
{
    struct mix pair[2];
    double highest = 0;
    for (size_t i = 0; i < mixes->count; i++) {
        struct mix *mix = &pair[i % 2], *before = &pair[(i + 1) % 2];
        mixes_read(mixes, i, mix);
        highest = fmax(highest, mix->rate / roughness(mixes, mix));
        if (i == 0)
            continue;
        double noise = hypot(roughness(mixes, mix), roughness(mixes, before));
        /* The first stretch and the last hold start-up and catching up, in an unusual mix. */
        if (i == 1 || i + 1 == mixes->count)
            noise *= 10;
        add_equation(problem, before, mix, 2 / (noise * noise));
    }
    regression_solve(problem, highest > 0 ? highest : 1,
                     fmin(blur_ns(mixes) / usual_ns(mixes), 0.1));
}

static struct solution solve(const struct mixes *mixes)
{
    struct solution solution = {mixes, regression_of(mixes->terms->count),
                                xcalloc(mixes->count, sizeof *solution.levels)};
    find_excesses(mixes, &solution.problem);
    for (size_t i = 0; i < mixes->count; i++) {
        struct mix mix;
        mixes_read(mixes, i, &mix);
        solution.levels[i] = mix.rate;
        array_for_each (portion, &mix)
            solution.levels[i] -= portion->fraction * solution.problem.solution[portion->term];
        if (i > 0)
            solution.unsteadiness += fabs(solution.levels[i] - solution.levels[i - 1]);
    }
    return solution;
}

static void solution_free(struct solution *solution)
{
    regression_free(&solution->problem);
    free(solution->levels);
}

/* A longer lag must explain clearly more. */
static struct solution solve_best(const struct fit *fit)
{
    const double clearly = 0.95;
    struct solution best = solve(&fit->by_lag[0]);
    for (size_t i = 1; i < fit->count; i++) {
        CLEANUP(solution_free) struct solution other = solve(&fit->by_lag[i]);
        if (other.unsteadiness < clearly * best.unsteadiness) {
            struct solution worse = best;
            best = other;
            other = worse;
        }
    }
    return best;
}

/* The median of the levels near a stretch, which follows a step but not a stray reading. */
static double level_around(const struct solution *solution, size_t stretch)
{
    enum { REACH = 4 };
    double sorted[2 * REACH + 1] = {0};
    size_t count = 0, end = MIN(stretch + REACH + 1, solution->mixes->count);
    for (size_t i = stretch - MIN(stretch, REACH); i < end; i++) {
        size_t at = count++;
        for (; at > 0 && sorted[at - 1] > solution->levels[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = solution->levels[i];
    }
    return sorted[count / 2];
}

/* The rate of each portion: as the fit expects, scaled so that they give the measured rise. */
static void find_rates(const struct mix *mix, const double *excesses, double level, double *rates)
{
    double expected = 0, filled = 0;
    for (size_t i = 0; i < mix->count; i++) {
        rates[i] = fmax(0, level + excesses[mix->items[i].term]);
        expected += rates[i] * mix->items[i].fraction;
        filled += mix->items[i].fraction;
    }
    for (size_t i = 0; i < mix->count; i++)
        rates[i] = mix->rate * (expected > 0 ? rates[i] * filled / expected : 1);
}

/* Of a region and all inside it, in one stretch. */
struct part_of_stretch {
    double fraction, rate; /* the latter is its part of the stretch's */
};

static void add_doubts(struct account *account, const struct mix *mix, struct part_of_stretch part,
                       double misfit, double blur)
{
    array_for_each (portion, mix)
        account->reliance[portion->term] -= part.fraction * portion->fraction * mix->ns;
    if (part.fraction * (1 - part.fraction) < 1e-6)
        return;
    double contrast =
        fabs(part.rate / part.fraction - (mix->rate - part.rate) / (1 - part.fraction));
    double open_ns = mix->ns * sqrt(part.fraction * (1 - part.fraction));
    account->rise += fabs(mix->rate) * mix->ns;
    account->leaning += contrast * fmin(blur, open_ns) + misfit * open_ns / 4;
    account->variance += misfit * open_ns * misfit * open_ns;
}

static void divide_stretch(const struct solution *solution, size_t stretch,
                           struct account *accounts)
{
    const struct terms *terms = solution->mixes->terms;
    struct mix mix;
    mixes_read(solution->mixes, stretch, &mix);
    double level = level_around(solution, stretch), rates[MOST_TERMS];
    find_rates(&mix, solution->problem.solution, level, rates);
    struct part_of_stretch parts[MOST_TERMS];
    memset(parts, 0, terms->count * sizeof *parts);
    array_for_each (portion, &mix) {
        for (size_t region = portion->region; region; region = terms->parents[region]) {
            parts[region].fraction += portion->fraction;
            parts[region].rate += portion->fraction * rates[portion - mix.items];
            accounts[region].reliance[portion->term] += portion->fraction * mix.ns;
        }
    }
    double misfit =
        fmax(fabs(solution->levels[stretch] - level), sqrt(solution->problem.noise_variance) / 2);
    for (size_t region = TERM_FIRST_REGION; region < terms->count; region++) {
        accounts[region].amount += parts[region].rate * mix.ns;
        if (parts[region].fraction > 0)
            add_doubts(&accounts[region], &mix, parts[region], misfit, blur_ns(solution->mixes));
    }
}

/* Takes off what each region has got from the line between the readings. */
static void subtract_line(const struct mixes *mixes, struct correction *corrections)
{
    for (size_t i = 0; i < mixes->count; i++) {
        struct mix mix;
        mixes_read(mixes, i, &mix);
        array_for_each (portion, &mix)
            for (size_t region = portion->region; region; region = mixes->terms->parents[region])
                corrections[region].shift -= portion->fraction * mix.rate * mix.ns;
    }
}

void fit_solve(const struct fit *fit, struct correction *corrections)
{
    const double deviations = 3;
    CLEANUP(solution_free) struct solution solution = solve_best(fit);
    size_t count = solution.mixes->terms->count;
    AUTO_FREE double *reliances = xcalloc(count * count, sizeof *reliances);
    struct account accounts[MOST_TERMS];
    for (size_t i = 0; i < count; i++)
        accounts[i] = (struct account){.reliance = reliances + i * count};
    for (size_t i = 0; i < solution.mixes->count; i++)
        divide_stretch(&solution, i, accounts);

    for (size_t i = 0; i < count; i++) {
        const struct account *account = &accounts[i];
        corrections[i] = (struct correction){.shift = account->amount};
        if (account->rise == 0)
            continue;
        double variance =
            account->variance + regression_variance(&solution.problem, account->reliance);
        corrections[i].bound = fmin(deviations * sqrt(variance) + account->leaning, account->rise);
    }
    subtract_line(&fit->by_lag[0], corrections);
}
