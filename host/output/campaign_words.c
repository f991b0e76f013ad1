#include "output/campaign_words.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 1, 2))) static struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

/* Three, or as many as it takes to tell the interval's nearer end from 1. */
static int decimals_of(struct ratio ratio)
{
    double gap = fmin(fabs(ratio.low - 1), fabs(ratio.high - 1));
    return gap > 0 ? (int)fmin(6, fmax(3, ceil(-log10(2 * gap)))) : 3;
}

const char *words_verdict(enum verdict verdict)
{
    static const char *const words[] = {
        [VERDICT_TOO_FEW] = "too few runs",
        [VERDICT_UNBOUNDED] = "unbounded",
        [VERDICT_NOT_SHOWN] = "no difference shown",
        [VERDICT_LESS] = "less",
        [VERDICT_MORE] = "more",
    };
    return words[verdict];
}

struct phrase words_ratio(struct ratio ratio)
{
    int decimals = decimals_of(ratio);
    if (isnan(ratio.value))
        return phrase_of("-");
    if (isnan(ratio.low))
        return phrase_of("%.3f", ratio.value);
    return phrase_of("%.*f [%.*f, %.*f]", decimals, ratio.value, decimals, ratio.low, decimals,
                     ratio.high);
}

bool words_shows_difference(struct ratio ratio)
{
    return ratio.verdict == VERDICT_LESS || ratio.verdict == VERDICT_MORE;
}

struct phrase words_change(struct ratio ratio)
{
    if (!words_shows_difference(ratio))
        return phrase_of("%s", words_verdict(ratio.verdict));
    return phrase_of("%.*f%% %s", decimals_of(ratio) - 2, 100 * fabs(ratio.value - 1),
                     words_verdict(ratio.verdict));
}

const char *words_sign(const char *mark)
{
    return !mark ? "" : results_is_estimate(mark) ? " ~" : " *";
}

struct phrase words_duration(double seconds)
{
    long whole = lround(ceil(seconds));
    if (whole < 60)
        return phrase_of("%lds", whole);
    if (whole < 3600)
        return phrase_of("%ldm %02lds", whole / 60, whole % 60);
    return phrase_of("%ldh %02ldm", whole / 3600, whole / 60 % 60);
}

static char *plain_sentence(const struct results *results, size_t column, size_t configuration)
{
    const char *what = results->columns.items[column].label;
    const char *name = results->plan.configurations.items[configuration].name;
    const char *baseline = results_baseline(results, configuration)->name;
    struct ratio ratio = results->columns.items[column].findings[configuration].ratio[ALL_RUNS];
    double level = 100 * results->plan.confidence;
    double low = 100 * (ratio.low - 1), high = 100 * (ratio.high - 1);
    int decimals = decimals_of(ratio) - 2;

    if (ratio.verdict == VERDICT_TOO_FEW)
        return xasprintf("Too few runs to compare the %s of '%s' and '%s'", what, name, baseline);
    if (ratio.verdict == VERDICT_UNBOUNDED)
        return xasprintf("The ratio of %s between '%s' and '%s' is unbounded: the baseline cannot "
                         "be told from zero",
                         what, name, baseline);
    if (ratio.verdict == VERDICT_NOT_SHOWN)
        return xasprintf("No difference shown in %s between '%s' and '%s': %+.*f%%, %g%% CI "
                         "[%+.*f, %+.*f]",
                         what, name, baseline, decimals, 100 * (ratio.value - 1), level, decimals,
                         low, decimals, high);
    bool less = ratio.verdict == VERDICT_LESS;
    const char *verb = column == COLUMN_SECONDS                          ? "takes"
                       : column == COLUMN_ENERGY || column == COLUMN_NET ? "uses"
                                                                         : "has";
    return xasprintf("'%s' %s %s %s than '%s', %g%% CI [%.*f, %.*f]", name, verb,
                     words_change(ratio).text, what, baseline, level, decimals, less ? -high : low,
                     decimals, less ? -low : high);
}

/* A sentence gets quoted alone, so it carries its mark in words. */
char *words_sentence(const struct results *results, size_t column, size_t configuration)
{
    AUTO_FREE char *plain = plain_sentence(results, column, configuration);
    const char *mark = results->columns.items[column].mark;
    if (!mark || text_starts_with(mark, "unknown"))
        return xstrdup(plain);
    return xasprintf("%s (from %s)", plain,
                     results_is_estimate(mark) ? "estimates" : "partial figures");
}

char *words_method(const struct results *results)
{
    const struct plan *plan = &results->plan;
    size_t comparisons = plan_comparisons(plan);
    AUTO_FREE char *region =
        plan->region ? xasprintf(" Only the region '%s' is judged.", plan->region) : NULL;
    AUTO_FREE char *meter =
        results->meter ? xasprintf(" Energy is that of the whole hardware, not of one process: %s.",
                                   results->meter)
                       : NULL;
    struct phrase correction =
        phrase_of(", corrected for %zu comparisons (Bonferroni)", comparisons);
    struct phrase idle =
        phrase_of(" Idle power is %.4g W, from %zu measurement%s.", results->idle.value,
                  results->idle.count, results->idle.count == 1 ? "" : "s");
    return xasprintf(
        "Means with %g%% confidence intervals, over %ju shuffled blocks (seed %ju).%s%s%s"
        "%s%s%s",
        100 * plan->confidence, (uintmax_t)plan->runs, (uintmax_t)plan->seed,
        comparisons ? " Ratios have Fieller's interval" : "",
        comparisons > 1 ? correction.text : "", comparisons ? "." : "", region ?: "", meter ?: "",
        results->idle.count ? idle.text : "");
}

bool words_outliers_matter(const struct results *results, size_t configuration)
{
    const struct finding *time = &results->columns.items[COLUMN_SECONDS].findings[configuration];
    return time->mean[ALL_RUNS].count != time->mean[WITHOUT_OUTLIERS].count ||
           time->ratio[ALL_RUNS].count != time->ratio[WITHOUT_OUTLIERS].count;
}
