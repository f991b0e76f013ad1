/* Ridge regression, through the normal equations, for a hundred unknowns or so. */
#pragma once

#include <stddef.h>

struct coefficient {
    size_t unknown;
    double value;
};

enum { MOST_UNKNOWNS = 128 };

struct regression {
    size_t size, equations;
    double weights[MOST_UNKNOWNS];                 /* of the equations that tell of each unknown */
    double *normal, right[MOST_UNKNOWNS], squares; /* X'WX, X'Wy and y'Wy */

    /* Once solved. */
    double prior, ridges[MOST_UNKNOWNS];
    double solution[MOST_UNKNOWNS];
    double noise_variance; /* of an equation of weight 1 */
    double *factor;        /* Cholesky's, of the normal matrix with its ridge */
};

struct regression regression_of(size_t size);
void regression_free(struct regression *problem);

void regression_add(struct regression *problem, const struct coefficient *row, size_t count,
                    double value, double weight);

/*
 * Beforehand, each unknown is taken to be 0, with the standard deviation `prior`. Coefficients that
 * vary by no more than `blur` tell nothing, in however many equations.
 */
void regression_solve(struct regression *problem, double prior, double blur);

/* Of the sum of the unknowns, each times its factor. */
double regression_variance(const struct regression *problem, const double *factors);
