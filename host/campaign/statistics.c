#include "campaign/statistics.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { RESAMPLES = 2000, FEWEST_FOR_OUTLIERS = 5 };

/* Iglewicz and Hoaglin's modified z-score; 1.4826 turns a median deviation into a standard one. */
static const double OUTLIER_DEVIATIONS = 3.5 * 1.4826;
/* Steady or coarse values have a median deviation near 0, which would flag any other value. */
static const double OUTLIER_LEAST_SHARE = 0.02;

double *statistics_unknown_values(size_t count)
{
    double *values = xcalloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
    return values;
}

/* P(|T| < t) for t = sqrt(degrees) tan(angle): Abramowitz and Stegun, 26.7.3 and 26.7.4. */
static double student_within(double angle, size_t degrees)
{
    bool odd = degrees % 2;
    double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;
    for (size_t k = odd ? 3 : 2; k <= degrees; k += 2) {
        sum += term;
        term *= cosine * cosine * (double)(k - 1) / (double)k;
    }
    return odd ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum;
}

double statistics_student(double confidence, size_t degrees)
{
    /* The curve is concave, so Newton's steps climb to the root from 0 and never pass it. */
    double n = (double)degrees, angle = 0;
    double slope_at_0 = M_2_SQRTPI * exp(lgamma((n + 1) / 2) - lgamma(n / 2));
    for (int round = 0; round < 100; round++) {
        double slope = slope_at_0 * pow(cos(angle), n - 1);
        double step = (confidence - student_within(angle, degrees)) / slope;
        angle += step;
        if (step < 1e-10 * angle)
            break;
    }
    return sqrt(n) * tan(angle);
}

/* Means of the blocks that both samples have, with the variances and covariance of those means. */
struct moments {
    size_t count;
    double a, b, var_a, var_b, covariance;
};

static bool is_pair(struct sample a, struct sample b, size_t block)
{
    return !isnan(a.values[block]) && !isnan(b.values[block]);
}

static struct moments moments_of(struct sample a, struct sample b)
{
    struct moments m = {0};
    for (size_t i = 0; i < a.count; i++) {
        if (!is_pair(a, b, i))
            continue;
        /* Welford's update: counters are large, and their squares would swamp their spread. */
        double step_a = a.values[i] - m.a, step_b = b.values[i] - m.b;
        m.count++;
        m.a += step_a / (double)m.count;
        m.b += step_b / (double)m.count;
        m.var_a += step_a * (a.values[i] - m.a);
        m.var_b += step_b * (b.values[i] - m.b);
        m.covariance += step_a * (b.values[i] - m.b);
    }
    double divisor = m.count > 1 ? (double)m.count * (double)(m.count - 1) : NAN;
    m.var_a /= divisor;
    m.var_b /= divisor;
    m.covariance /= divisor;
    return m;
}

struct mean statistics_mean(struct sample sample, double confidence)
{
    struct moments m = moments_of(sample, sample);
    double mean = m.count ? m.a : NAN, reach = NAN;
    if (m.count > 1)
        reach = statistics_student(confidence, m.count - 1) *
                sqrt(m.var_a + sample.shared_error * sample.shared_error);
    return (struct mean){.count = m.count,
                         .value = mean,
                         .deviation = sqrt(m.var_a * (double)m.count),
                         .low = mean - reach,
                         .high = mean + reach};
}

static struct ratio without_interval(struct moments m)
{
    return (struct ratio){.count = m.count,
                          .value = m.a > 0 ? m.b / m.a : NAN,
                          .low = NAN,
                          .high = NAN,
                          .verdict = m.count < 2 ? VERDICT_TOO_FEW : VERDICT_UNBOUNDED};
}

static struct ratio with_interval(size_t count, double value, double low, double high)
{
    enum ratio_verdict verdict = high < 1  ? VERDICT_LESS
                                 : low > 1 ? VERDICT_MORE
                                           : VERDICT_NOT_SHOWN;
    return (struct ratio){
        .count = count, .value = value, .low = low, .high = high, .verdict = verdict};
}

static bool has_logarithms(struct sample a, struct sample b)
{
    for (size_t i = 0; i < a.count; i++)
        if (is_pair(a, b, i) && (a.values[i] <= 0 || b.values[i] <= 0))
            return false;
    return !(a.shared_error > 0 || b.shared_error > 0);
}

static double log_ratio(struct sample baseline, struct sample candidate, size_t block)
{
    return log(candidate.values[block] / baseline.values[block]);
}

static struct ratio ratio_on_log_scale(struct sample baseline, struct sample candidate,
                                       double confidence)
{
    AUTO_FREE double *logs = xcalloc(baseline.count, sizeof *logs);
    for (size_t i = 0; i < baseline.count; i++)
        logs[i] = log_ratio(baseline, candidate, i);
    struct mean mean =
        statistics_mean((struct sample){.values = logs, .count = baseline.count}, confidence);
    struct ratio ratio = with_interval(mean.count, exp(mean.value), exp(mean.low), exp(mean.high));
    ratio.on_log_scale = true;
    return ratio;
}

static bool may_be_negative(struct sample sample)
{
    for (size_t i = 0; i < sample.count; i++)
        if (sample.values[i] < 0)
            return true;
    return sample.shared_error > 0;
}

static struct ratio by_fieller(struct moments m, struct sample baseline, struct sample candidate,
                               double t)
{
    double va = m.var_a + baseline.shared_error * baseline.shared_error;
    double vb = m.var_b + candidate.shared_error * candidate.shared_error;
    double c = m.covariance, t2 = t * t;
    double q = m.a * m.a - t2 * va, h = m.a * m.b - t2 * c;
    if (q <= 0)
        return without_interval(m);
    /* h^2 - qk, multiplied out so that its two largest terms cancel exactly. */
    double spread = m.a * m.a * vb + m.b * m.b * va - 2 * m.a * m.b * c - t2 * (va * vb - c * c);
    double reach = t * sqrt(fmax(spread, 0));
    double low = (h - reach) / q;
    return with_interval(m.count, m.b / m.a, may_be_negative(candidate) ? low : fmax(low, 0),
                         (h + reach) / q);
}

struct ratio statistics_ratio(struct sample baseline, struct sample candidate, double confidence)
{
    struct moments m = moments_of(baseline, candidate);
    if (m.count < 2 || m.a <= 0)
        return without_interval(m);
    if (has_logarithms(baseline, candidate))
        return ratio_on_log_scale(baseline, candidate, confidence);
    if (baseline.estimate == candidate.estimate)
        m.covariance += baseline.shared_error * candidate.shared_error;
    return by_fieller(m, baseline, candidate, statistics_student(confidence, m.count - 1));
}

/* Satterthwaite's degrees of freedom, rounded down. */
static double welch_t(struct moments a, struct moments b, double confidence)
{
    double both = a.var_a + b.var_a;
    double degrees =
        both * both /
        (a.var_a * a.var_a / (double)(a.count - 1) + b.var_a * b.var_a / (double)(b.count - 1));
    return statistics_student(confidence, (size_t)fmax(degrees + 1e-9, 1));
}

struct ratio statistics_unpaired_ratio(struct sample baseline, struct sample candidate,
                                       double confidence)
{
    struct moments a = moments_of(baseline, baseline), b = moments_of(candidate, candidate);
    struct moments m = {.count = a.count < b.count ? a.count : b.count,
                        .a = a.a,
                        .b = b.count ? b.a : NAN,
                        .var_a = a.var_a,
                        .var_b = b.var_a};
    if (m.count < 2 || m.a <= 0)
        return without_interval(m);
    if (m.b == 0 || may_be_negative(baseline) || may_be_negative(candidate))
        return by_fieller(m, baseline, candidate, welch_t(a, b, confidence));
    /* The delta method: the variances of the means' logarithms. */
    a.var_a /= m.a * m.a;
    b.var_a /= m.b * m.b;
    double value = m.b / m.a, reach = exp(welch_t(a, b, confidence) * sqrt(a.var_a + b.var_a));
    struct ratio ratio = with_interval(m.count, value, value / reach, value * reach);
    ratio.on_log_scale = true;
    return ratio;
}

/* Sorts `values`. */
static double quantile(double *values, size_t count, double share)
{
    qsort(values, count, sizeof *values, doubles_compare);
    double place = share * (double)(count - 1);
    double below = values[(size_t)floor(place)], above = values[(size_t)ceil(place)];
    return below + (above - below) * (place - floor(place));
}

struct ratio statistics_bootstrap(struct sample baseline, struct sample candidate,
                                  double confidence, struct random random)
{
    struct moments m = moments_of(baseline, candidate);
    if (m.count < 2)
        return without_interval(m);
    AUTO_FREE size_t *blocks = xcalloc(m.count, sizeof *blocks);
    for (size_t i = 0, pairs = 0; i < baseline.count; i++)
        if (is_pair(baseline, candidate, i))
            blocks[pairs++] = i;

    /* Blocks are drawn often, and a logarithm is slow. */
    bool on_log_scale = has_logarithms(baseline, candidate);
    AUTO_FREE double *logs = xcalloc(baseline.count, sizeof *logs);
    for (size_t i = 0; on_log_scale && i < m.count; i++)
        logs[blocks[i]] = log_ratio(baseline, candidate, blocks[i]);

    double ratios[RESAMPLES];
    for (size_t round = 0; round < RESAMPLES; round++) {
        double a = 0, b = 0, log_sum = 0;
        for (size_t i = 0; i < m.count; i++) {
            size_t block = blocks[random_below(&random, m.count)];
            a += baseline.values[block];
            b += candidate.values[block];
            log_sum += logs[block];
        }
        if (a <= 0)
            return without_interval(m);
        ratios[round] = on_log_scale ? exp(log_sum / (double)m.count) : b / a;
    }
    double tail = (1 - confidence) / 2, low = quantile(ratios, RESAMPLES, tail);
    struct ratio ratio =
        with_interval(m.count, statistics_ratio(baseline, candidate, confidence).value, low,
                      quantile(ratios, RESAMPLES, 1 - tail));
    ratio.on_log_scale = on_log_scale;
    return ratio;
}

static size_t copy_known(struct sample sample, double *known)
{
    size_t count = 0;
    for (size_t i = 0; i < sample.count; i++)
        if (!isnan(sample.values[i]))
            known[count++] = sample.values[i];
    return count;
}

struct quartiles statistics_quartiles(struct sample sample)
{
    AUTO_FREE double *known = xcalloc(sample.count, sizeof *known);
    size_t count = copy_known(sample, known);
    if (!count)
        return (struct quartiles){.lower = NAN, .median = NAN, .upper = NAN};
    return (struct quartiles){.lower = quantile(known, count, 0.25),
                              .median = quantile(known, count, 0.5),
                              .upper = quantile(known, count, 0.75)};
}

void statistics_flag_outliers(struct sample sample, bool *flags)
{
    AUTO_FREE double *known = xcalloc(sample.count, sizeof *known);
    size_t count = copy_known(sample, known);
    if (count < FEWEST_FOR_OUTLIERS)
        return;
    double median = quantile(known, count, 0.5);
    for (size_t i = 0; i < count; i++)
        known[i] = fabs(known[i] - median);
    double limit =
        fmax(OUTLIER_DEVIATIONS * quantile(known, count, 0.5), OUTLIER_LEAST_SHARE * fabs(median));
    for (size_t i = 0; i < sample.count; i++)
        flags[i] |= fabs(sample.values[i] - median) > limit;
}
