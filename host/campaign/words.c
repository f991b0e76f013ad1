#include "campaign/print.h"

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

const char *words_verdict(enum ratio_verdict verdict)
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

struct phrase words_percent(struct ratio ratio)
{
    int decimals = decimals_of(ratio) - 2;
    if (isnan(ratio.value))
        return phrase_of("-");
    if (isnan(ratio.low))
        return phrase_of("%+.1f%%", 100 * (ratio.value - 1));
    return phrase_of("%+.*f%% [%+.*f, %+.*f]", decimals, 100 * (ratio.value - 1), decimals,
                     100 * (ratio.low - 1), decimals, 100 * (ratio.high - 1));
}

struct phrase words_rank_test(struct rank_test test)
{
    if (isnan(test.p))
        return phrase_of("%s", words_verdict(VERDICT_TOO_FEW));
    return phrase_of("p = %#.2g, r = %+.2f", test.p, test.rank_biserial);
}

bool words_shows_difference(struct ratio ratio)
{
    return ratio.verdict == VERDICT_LESS || ratio.verdict == VERDICT_MORE;
}

/* From twice as much on, a percentage is hard to read. */
static bool is_multiple(struct ratio ratio)
{
    return ratio.verdict == VERDICT_MORE && ratio.value >= 2;
}

struct phrase words_change(struct ratio ratio)
{
    if (!words_shows_difference(ratio))
        return phrase_of("%s", words_verdict(ratio.verdict));
    if (is_multiple(ratio))
        return phrase_of("%.*f times as much", ratio.value < 10 ? 2 : 1, ratio.value);
    if (ratio.value < 0)
        return phrase_of("less, and below 0");
    return phrase_of("%.*f%% %s", decimals_of(ratio) - 2, 100 * fabs(ratio.value - 1),
                     words_verdict(ratio.verdict));
}

const char *words_sign(const struct quality *quality)
{
    if (quality->partial || quality->invalid)
        return " *";
    return quality->estimate ? " ~" : "";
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

static char *plain_sentence(const struct results *results, const struct column *column,
                            size_t configuration)
{
    const char *what = column->label;
    const char *name = results->plan.configurations.items[configuration].name;
    const char *baseline = results_baseline(results, configuration)->name;
    struct ratio ratio = column->cells[configuration].ratio[ALL_RUNS];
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
    const char *verb = column->verb;
    if (ratio.value < 0)
        return xasprintf("'%s' %s less %s than '%s', and its own is below 0", name, verb, what,
                         baseline);
    int digits = ratio.value < 10 ? 2 : 1;
    if (is_multiple(ratio))
        return xasprintf("'%s' %s %s %s as '%s', %g%% CI [%.*f, %.*f]", name, verb,
                         words_change(ratio).text, what, baseline, level, digits, ratio.low, digits,
                         ratio.high);
    return xasprintf("'%s' %s %s %s than '%s', %g%% CI [%.*f, %.*f]", name, verb,
                     words_change(ratio).text, what, baseline, level, decimals, less ? -high : low,
                     decimals, less ? -low : high);
}

const char *words_doubt(const struct quality *quality)
{
    if (quality->partial)
        return " (from partial figures)";
    return quality->estimate ? " (from estimates)" : "";
}

char *words_sentence(const struct results *results, const struct column *column,
                     size_t configuration)
{
    const char *doubt = words_doubt(&column->quality);
    AUTO_FREE char *plain = plain_sentence(results, column, configuration);
    const struct result_row *own = &results->rows[configuration];
    const struct result_row *baseline =
        &results->rows[results->plan.configurations.items[configuration].baseline];
    size_t failures = own->failures + baseline->failures;
    struct phrase failed = phrase_of("; %zu run%s failed", failures, text_plural(failures));
    bool is_cut = own->cut_short || baseline->cut_short;
    return xasprintf("%s%s%s%s", plain, doubt, failures ? failed.text : "",
                     is_cut ? "; background jobs were cut short" : "");
}

static bool uses_fieller(const struct results *results)
{
    array_for_each (column, &results->columns) {
        for (size_t i = 0; i < results->plan.configurations.count; i++) {
            const struct ratio *ratio = &column->cells[i].ratio[ALL_RUNS];
            if (ratio->count > 1 && !isnan(ratio->low) && !ratio->on_log_scale)
                return true;
        }
    }
    return false;
}

static void write_method_of_ratios(FILE *out, const struct results *results)
{
    size_t comparisons = plan_comparisons(&results->plan);
    if (!comparisons)
        return;
    fputs(" Ratios are geometric means over the blocks, with a paired t interval on the log scale",
          out);
    if (comparisons > 1)
        fprintf(out, ", corrected for %zu comparisons (Bonferroni)", comparisons);
    fputs(uses_fieller(results) ? "; where a value may be 0 or less, they are of the means, with "
                                  "Fieller's interval."
                                : ".",
          out);
}

static void write_idle_power(FILE *out, const struct results *results)
{
    const struct mean *idle = &results->rows->idle;
    double least = NAN, most = NAN;
    for (size_t i = 0; i < results->plan.configurations.count; i++) {
        least = fmin(least, results->rows[i].idle.value);
        most = fmax(most, results->rows[i].idle.value);
    }
    if (isnan(least))
        return;
    if (plan_has_one_idle_group(&results->plan))
        fprintf(out, " Idle power is %.4g W, from %zu measurement%s.", idle->value, idle->count,
                text_plural(idle->count));
    else
        fprintf(out,
                " Idle power is %.4g to %.4g W, taken under each configuration's own settings.",
                least, most);
}

char *words_method(const struct results *results)
{
    const struct plan *plan = &results->plan;
    char *text;
    FILE *out = xopen_memstream(&text, NULL);
    if (results->shows_medians)
        fputs("Medians with their quartiles", out);
    else
        fprintf(out, "Means with %g%% confidence intervals", 100 * plan->confidence);
    fprintf(out, ", over %zu shuffled block%s (seed %ju).", plan->blocks, text_plural(plan->blocks),
            (uintmax_t)plan->seed);
    write_method_of_ratios(out, results);
    if (results->shows_medians && plan_comparisons(plan))
        fputs(" p is that of Wilcoxon's signed-rank test over the blocks, two-sided and not "
              "corrected; r is the rank-biserial correlation.",
              out);
    if (plan->region)
        fprintf(out, " Only the region '%s' is compared.", plan->region);
    if (results->meter)
        fprintf(out, " Energy is that of the whole hardware, not of one process: %s.",
                results->meter);
    write_idle_power(out, results);
    array_for_each (formula, &plan->derive)
        fprintf(out, " Formula: %s.", *formula);
    fclose(out);
    return text;
}

bool words_outliers_matter(const struct results *results, size_t configuration)
{
    const struct result_cell *time = results_time(results, configuration);
    return time->mean[ALL_RUNS].count != time->mean[WITHOUT_OUTLIERS].count ||
           time->ratio[ALL_RUNS].count != time->ratio[WITHOUT_OUTLIERS].count;
}
