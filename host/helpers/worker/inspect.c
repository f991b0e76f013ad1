#include "helpers/worker/inspect.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "common/fail.h"
#include "common/plugin.h"

static_assert(RULE_COUNT <= 64, "series.broken_rules has a bit for each");

static struct trial_page *page;

void inspect_start(struct trial_page *trial_page)
{
    page = trial_page;
}

void inspect_note(enum rule rule, const char *format, ...)
{
    struct trial_findings *findings = &page->findings[rule];
    if (findings->count < TRIAL_MOST_FINDINGS) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(findings->texts[findings->count], sizeof *findings->texts, format, arguments);
        va_end(arguments);
    }
    findings->count++;
}

static void inspect_kind(const SCOREP_Metric_Plugin_Info *info)
{
    if ((unsigned)info->run_per >= SCOREP_METRIC_PER_MAX)
        inspect_note(RULE_KIND, "run_per is %u, which is no SCOREP_MetricPer", info->run_per);
    else if (info->sync == SCOREP_METRIC_STRICTLY_SYNC && info->run_per != SCOREP_METRIC_PER_THREAD)
        inspect_note(RULE_STRICT_SCOPE, "it is STRICTLY_SYNC but not PER_THREAD");
    if ((unsigned)info->sync >= SCOREP_METRIC_SYNC_TYPE_MAX)
        inspect_note(RULE_KIND, "sync is %u, which is no SCOREP_MetricSynchronicity", info->sync);
    if (info->delta_t == UINT64_MAX &&
        (info->sync == SCOREP_METRIC_SYNC || info->sync == SCOREP_METRIC_ASYNC_EVENT))
        inspect_note(RULE_NEVER_READ, "delta_t is UINT64_MAX, so Score-P never reads it");
}

void inspect_table(const struct plugin *plugin)
{
    const SCOREP_Metric_Plugin_Info *info = &plugin->info;
    if (plugin_check_name(plugin->name))
        inspect_note(RULE_NAME, "%s", fail_message());
    if (plugin_name_is_taken(plugin->name))
        inspect_note(RULE_TAKEN_NAME, "Score-P has its own use for the variable of a plugin '%s'",
                     plugin->name);
    if (info->plugin_version != SCOREP_METRIC_PLUGIN_VERSION)
        inspect_note(RULE_VERSION, "plugin_version is %u%s", info->plugin_version,
                     info->plugin_version ? "" : ", so synchronize is never called");
    inspect_kind(info);

    const char *missing[PLUGIN_REQUIRED_CALLBACKS];
    size_t count = plugin_missing_callbacks(plugin, missing);
    for (size_t i = 0; i < count; i++)
        inspect_note(RULE_MISSING_CALLBACK, "%s is NULL", missing[i]);

    static const SCOREP_Metric_Plugin_Info blank;
    if (info->plugin_version == SCOREP_METRIC_PLUGIN_VERSION &&
        memcmp(info->reserved, blank.reserved, sizeof blank.reserved) != 0)
        inspect_note(RULE_RESERVED, "the reserved part of its table is not zero");
    const struct metrihost_extension *extension = &plugin->extension;
    if (extension->max_period_ns && extension->min_period_ns > extension->max_period_ns)
        inspect_note(RULE_PERIODS, "the extension's min_period_ns is above its max_period_ns");
}

static bool inspect_fields(const metric_properties *metric)
{
    struct bad_field bad[PROPERTY_FIELD_COUNT];
    size_t count = plugin_find_bad_fields(metric, bad);
    for (size_t i = 0; i < count; i++)
        inspect_note(RULE_PROPERTY, "metric '%s' has the invalid %s %" PRId64, metric->name,
                     bad[i].name, bad[i].value);
    return count == 0;
}

static bool is_on_stack(const char *text)
{
    pthread_attr_t attributes;
    void *stack = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack, &size);
        pthread_attr_destroy(&attributes);
    }
    /* From argv[0] upwards lie the arguments and the environment, which last. */
    return (uintptr_t)text - (uintptr_t)stack < size && text < program_invocation_name;
}

static bool is_printable_utf8(const char *text)
{
    AUTO_FREE char *valid = text_as_utf8(text);
    return strcmp(valid, text) == 0 && !strchr(text, '\x7f');
}

static void inspect_text(const metric_properties *metric, const char *field, const char *text)
{
    if (!text || text == metric->name)
        return;
    if (is_on_stack(text))
        inspect_note(RULE_WILD_TEXT, "the %s of metric '%s' points to a local variable", field,
                     metric->name);
    else if (!foreign_text_is_sound(text) || !is_printable_utf8(text))
        inspect_note(RULE_WILD_TEXT, "the %s of metric '%s' points to no text in UTF-8", field,
                     metric->name);
}

void inspect_kept_texts(const metric_properties *given)
{
    /* Freed memory can pass for an empty text, so meanwhile it is taken and filled with garbage. */
    enum { BLOCKS = 8192, BLOCK_SIZE = 24 };
    static void *volatile blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = memset(xcalloc(1, BLOCK_SIZE), 0xff, BLOCK_SIZE);
    for (; given->name; given++) {
        inspect_text(given, "description", given->description);
        inspect_text(given, "unit", given->unit);
    }
    for (size_t i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}

static bool inspect_kept_token(const metric_properties *metric, const char *token,
                               size_t token_size)
{
    const struct {
        const char *name, *text;
    } fields[] = {
        {"name", metric->name}, {"description", metric->description}, {"unit", metric->unit}};
    bool is_valid = true;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if ((uintptr_t)fields[i].text - (uintptr_t)token < token_size) {
            inspect_note(RULE_KEPT_TOKEN, "the %s of metric '%s' points into the token",
                         fields[i].name, metric->name);
            is_valid = false;
        }
    }
    return is_valid;
}

bool inspect_properties(const metric_properties *given, const char *token, size_t token_size)
{
    inspect_kept_texts(given);
    bool is_valid = true;
    for (; given->name; given++) {
        is_valid &= inspect_fields(given);
        is_valid &= inspect_kept_token(given, token, token_size);
    }
    return is_valid;
}

static bool breaks_first(struct inspected_series *series, enum rule rule)
{
    bool is_first = !(series->broken_rules >> rule & 1);
    series->broken_rules |= UINT64_C(1) << rule;
    return is_first;
}

/* Exact for each type, where long double has 64 bits of mantissa or more. */
static long double number_of(const struct inspected_series *series, uint64_t bits)
{
    if (series->properties->value_type == SCOREP_METRIC_VALUE_UINT64)
        return bits;
    if (series->properties->value_type == SCOREP_METRIC_VALUE_INT64)
        return (int64_t)bits;
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* Without libm, which would be loaded for this alone. */
static double scaled(const metric_properties *metric, long double number)
{
    int base = metric->base == SCOREP_METRIC_BASE_BINARY ? 2 : 10;
    for (int64_t i = 0; i < llabs(metric->exponent); i++)
        number = metric->exponent < 0 ? number / base : number * base;
    return (double)number;
}

void inspect_value(struct inspected_series *series, uint64_t value, uint8_t flags)
{
    const metric_properties *metric = series->properties;
    if (flags & (METRIHOST_VALUE_RESTART | METRIHOST_VALUE_SCALED))
        series->has_baseline = false;
    if (flags & METRIHOST_VALUE_MISSING)
        return;
    long double number = number_of(series, value), before = number_of(series, series->last_value);
    if (!isfinite(number) && breaks_first(series, RULE_NOT_FINITE))
        inspect_note(RULE_NOT_FINITE, "metric '%s' gave %Lg", metric->name, number);
    if (metric->mode <= SCOREP_METRIC_MODE_ACCUMULATED_NEXT && series->has_baseline &&
        number < before && breaks_first(series, RULE_FALLING_VALUE))
        inspect_note(RULE_FALLING_VALUE, "the accumulated metric '%s' fell from %.20Lg to %.20Lg",
                     metric->name, before, number);
    series->has_baseline = true;
    series->last_value = value;
    series->summary->samples++;
    series->summary->last_value = scaled(metric, number);
}

/* Returns whether the time can be from the right clock. */
static bool inspect_time(struct inspected_series *series, uint64_t time,
                         const struct time_window *window)
{
    bool is_early = time < window->earliest;
    if (!is_early && time <= window->latest)
        return true;
    uint64_t distance = is_early ? window->earliest - time : time - window->latest;
    enum rule rule = distance > window->ticks_per_second ? RULE_FOREIGN_TIME : RULE_ODD_TIME;
    if (breaks_first(series, rule))
        inspect_note(rule, "metric '%s' has a timestamp from %s%s", series->properties->name,
                     rule == RULE_FOREIGN_TIME ? "far " : "",
                     is_early ? "before the plugin was started" : "ahead of the clock");
    return rule != RULE_FOREIGN_TIME;
}

void inspect_list(struct inspected_series *series, const SCOREP_MetricTimeValuePair *pairs,
                  uint64_t count, const struct time_window *window)
{
    const char *name = series->properties->name;
    if (count && !pairs && breaks_first(series, RULE_LIST_MEMORY))
        inspect_note(RULE_LIST_MEMORY,
                     "get_all_values announced %" PRIu64 " samples of '%s' but gave no list", count,
                     name);
    if (!count || !pairs)
        return;
    if (series->has_time && memcmp(pairs, &series->first_of_list, sizeof *pairs) == 0) {
        if (breaks_first(series, RULE_REPEATED_SAMPLES))
            inspect_note(RULE_REPEATED_SAMPLES, "get_all_values gave samples of '%s' twice", name);
        return;
    }
    series->first_of_list = *pairs;

    for (const SCOREP_MetricTimeValuePair *pair = pairs; pair < pairs + count; pair++) {
        if (inspect_time(series, pair->timestamp, window)) {
            bool is_unordered = series->has_time && pair->timestamp < series->last_time;
            if (is_unordered && breaks_first(series, RULE_UNORDERED_TIME))
                inspect_note(RULE_UNORDERED_TIME,
                             "metric '%s' has a timestamp below the one before it", name);
            series->has_baseline &= !is_unordered; /* it may rise with time all the same */
            series->has_time = true;
            series->last_time = pair->timestamp;
        }
        inspect_value(series, pair->value, 0);
    }
}
