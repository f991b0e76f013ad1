#include "analysis/regions/regression.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* No equation is taken to be more exact than this part of the prior. */
#define LEAST_NOISE 1e-3

struct regression regression_of(size_t size)
{
    return (struct regression){
        .size = size,
        .normal = xcalloc(size * size, sizeof(double)),
        .factor = xcalloc(size * size, sizeof(double)),
    };
}

void regression_free(struct regression *problem)
{
    free(problem->normal);
    free(problem->factor);
}

void regression_add(struct regression *problem, const struct coefficient *row, size_t count,
                    double value, double weight)
{
    for (const struct coefficient *a = row; a < row + count; a++) {
        problem->weights[a->unknown] += weight;
        problem->right[a->unknown] += weight * a->value * value;
        for (const struct coefficient *b = row; b < row + count; b++)
            problem->normal[a->unknown * problem->size + b->unknown] +=
                weight * a->value * b->value;
    }
    problem->squares += weight * value * value;
    problem->equations++;
}

static double dot(const double *left, const double *right, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += left[i] * right[i];
    return sum;
}

static void factorize(struct regression *problem)
{
    size_t size = problem->size;
    for (size_t i = 0; i < size; i++) {
        double *row = problem->factor + i * size;
        const double *normal = problem->normal + i * size;
        for (size_t j = 0; j < i; j++) {
            const double *above = problem->factor + j * size;
            row[j] = (normal[j] - dot(row, above, j)) / above[j];
        }
        row[i] = sqrt(fmax(normal[i] - dot(row, row, i), 0) + problem->ridges[i]);
    }
}

/* Multiplies a vector by the inverse of what was factorized. */
static void substitute(const struct regression *problem, const double *right, double *result)
{
    size_t size = problem->size;
    for (size_t i = 0; i < size; i++) {
        const double *row = problem->factor + i * size;
        result[i] = (right[i] - dot(row, result, i)) / row[i];
    }
    for (size_t i = size; i-- > 0;) {
        for (size_t j = i + 1; j < size; j++)
            result[i] -= problem->factor[j * size + i] * result[j];
        result[i] /= problem->factor[i * size + i];
    }
}

static void solve(struct regression *problem)
{
    factorize(problem);
    substitute(problem, problem->right, problem->solution);
}

/* Equations that are too few to contradict each other count as noise altogether. */
static double find_noise_variance(const struct regression *problem)
{
    const double *solution = problem->solution;
    double left = problem->squares - 2 * dot(problem->right, solution, problem->size);
    size_t unknowns = 0;
    for (size_t i = 0; i < problem->size; i++) {
        const double *row = problem->normal + i * problem->size;
        left += solution[i] * dot(row, solution, problem->size);
        unknowns += row[i] > 0;
    }
    if (problem->equations <= unknowns)
        return problem->squares;
    return left / (double)(problem->equations - unknowns);
}

void regression_solve(struct regression *problem, double prior, double blur)
{
    double least = LEAST_NOISE * LEAST_NOISE;
    for (size_t i = 0; i < problem->size; i++)
        problem->ridges[i] = least;
    solve(problem);
    double ridge = fmax(find_noise_variance(problem) / (prior * prior), least);
    problem->prior = prior;
    problem->noise_variance = ridge * prior * prior;
    for (size_t i = 0; i < problem->size; i++)
        problem->ridges[i] = ridge + problem->weights[i] * blur * blur;
    solve(problem);
}

/* What the noise moves it by, and what the ridge holds back of it. */
double regression_variance(const struct regression *problem, const double *factors)
{
    size_t size = problem->size;
    double gains[MOST_UNKNOWNS] = {0};
    substitute(problem, factors, gains);
    double variance = 0;
    for (size_t i = 0; i < size; i++) {
        double held_back = gains[i] * problem->ridges[i] * problem->prior;
        variance +=
            problem->noise_variance * gains[i] * dot(problem->normal + i * size, gains, size) +
            held_back * held_back;
    }
    return fmax(variance, 0);
}
