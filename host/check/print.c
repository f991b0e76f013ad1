#include "check/check.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/json_writer.h"
#include "base/quantity.h"
#include "base/screen.h"
#include "common/clock.h"

enum { MOST_METRICS_SHOWN = 12 };

static const char *run_per_name(const struct trial_table *table)
{
    static const char *const names[] = {"PER_THREAD", "PER_PROCESS", "PER_HOST", "ONCE"};
    return table->is_read && table->run_per < COUNT_OF(names) ? names[table->run_per] : NULL;
}

static const char *sync_name(const struct trial_table *table)
{
    static const char *const names[] = {"STRICTLY_SYNC", "SYNC", "ASYNC_EVENT", "ASYNC"};
    return table->is_read && table->sync < COUNT_OF(names) ? names[table->sync] : NULL;
}

static const char *const gravity_names[GRAVITY_COUNT] = {"breach", "unchecked", "warning"};

static bool has_passed(const struct check_verdict *verdict)
{
    return !verdict->counts[GRAVITY_BREACH] && !verdict->counts[GRAVITY_OBSTACLE];
}

/* Labels are padded alike, so that the texts line up. */
#define PRINT_LINE(screen, style, label, ...)                                                      \
    do {                                                                                           \
        AUTO_FREE char *padded = xasprintf("%-10s", label);                                        \
        screen_paragraph(screen, style, padded, __VA_ARGS__);                                      \
    } while (0)

static void print_metrics(const struct screen *screen, const struct check_verdict *verdict)
{
    for (size_t i = 0; i < MIN(verdict->metrics.count, MOST_METRICS_SHOWN); i++) {
        const struct checked_metric *metric = &verdict->metrics.items[i];
        PRINT_LINE(screen, STYLE_DIM, "metric", "%s: %" PRIu64 " value%s%s%s", metric->name,
                   metric->samples, text_plural(metric->samples),
                   metric->samples ? ", the last " : "",
                   metric->samples ? quantity_of(metric->last_value, metric->unit).text : "");
    }
    if (verdict->metrics.count > MOST_METRICS_SHOWN)
        PRINT_LINE(screen, STYLE_DIM, "", "and %zu more",
                   verdict->metrics.count - MOST_METRICS_SHOWN);
}

static void print_cost(const struct screen *screen, const struct trial_cost *cost, const char *how)
{
    if (!cost->reads)
        return;
    PRINT_LINE(screen, STYLE_DIM, "cost",
               "%s for a read of all metrics%s (median of %" PRIu64 "; longest %s)",
               quantity_of((double)cost->median_ns / NS_PER_S, "s").text, how, cost->reads,
               quantity_of((double)cost->longest_ns / NS_PER_S, "s").text);
    if (cost->background_share >= 0.0005)
        PRINT_LINE(screen, STYLE_DIM, "", "and %s of a CPU on threads of its own",
                   quantity_percent(100 * cost->background_share).text);
}

static void print_findings(const struct screen *screen, const struct check_verdict *verdict,
                           enum gravity gravity)
{
    const struct check_finding *end = verdict->findings.items + verdict->findings.count;
    array_for_each (finding, &verdict->findings) {
        const struct rule_text *rule = &rule_texts[finding->rule];
        if (rule->gravity != gravity)
            continue;
        PRINT_LINE(screen, gravity == GRAVITY_BREACH ? STYLE_ERROR : STYLE_WARNING,
                   gravity_names[gravity], "%s%s",
                   finding->with_extension ? "with the extension, " : "", finding->text);
        if (finding + 1 == end || finding[1].rule != finding->rule)
            PRINT_LINE(screen, STYLE_DIM, "  fix", "%s", rule->fix);
    }
}

static void print_host(const struct screen *screen, const char *name,
                       const struct host_verdict *host)
{
    static const char *const answers[] = {
        [ACCEPTANCE_UNKNOWN] = "cannot tell",
        [ACCEPTANCE_YES] = "would accept it",
        [ACCEPTANCE_NO] = "would not accept it",
    };
    PRINT_LINE(screen, STYLE_DIM, name, "%s%s%s", answers[host->acceptance],
               host->reason ? ": " : "", host->reason ? host->reason : "");
}

void verdict_print(FILE *out, const struct check_verdict *verdict)
{
    struct screen screen = screen_for(out);
    const struct trial_table *table = &verdict->table;
    PRINT_LINE(&screen, STYLE_DIM, "plugin", "%s", verdict->path ? verdict->path : verdict->name);
    if (run_per_name(table) && sync_name(table))
        PRINT_LINE(&screen, STYLE_DIM, "kind", "%s, %s%s", run_per_name(table), sync_name(table),
                   table->has_extension ? ", with the extension" : "");
    print_metrics(&screen, verdict);
    print_cost(&screen, &verdict->plain_cost, "");
    print_cost(&screen, &verdict->extension_cost, " with the extension");
    for (enum gravity gravity = 0; gravity < GRAVITY_COUNT; gravity++)
        print_findings(&screen, verdict, gravity);
    print_host(&screen, "Score-P", &verdict->hosts[HOST_SCOREP]);
    print_host(&screen, "lo2s", &verdict->hosts[HOST_LO2S]);

    size_t breaches = verdict->counts[GRAVITY_BREACH];
    if (breaches)
        PRINT_LINE(&screen, STYLE_ERROR, "result", "%s fails, with %zu breach%s", verdict->name,
                   breaches, breaches == 1 ? "" : "es");
    else
        PRINT_LINE(&screen, STYLE_BOLD, "result", "%s %s", verdict->name,
                   has_passed(verdict) ? "passes" : "could not be checked in full");
}

static void write_cost(struct json_writer *json, const char *key, const struct trial_cost *cost)
{
    if (!json_begin_object_if(json, key, cost->reads))
        return;
    json_write_integer(json, "reads", cost->reads);
    json_write_double(json, "median_seconds", (double)cost->median_ns / NS_PER_S);
    json_write_double(json, "longest_seconds", (double)cost->longest_ns / NS_PER_S);
    json_write_double(json, "background_cpu_share", cost->background_share);
    json_end_object(json);
}

static void write_host(struct json_writer *json, const char *key, const struct host_verdict *host)
{
    json_begin_object(json, key);
    if (host->acceptance == ACCEPTANCE_UNKNOWN)
        json_write_null(json, "accepts");
    else
        json_write_bool(json, "accepts", host->acceptance == ACCEPTANCE_YES);
    json_write_text(json, "reason", host->reason);
    json_end_object(json);
}

static void write_metrics(struct json_writer *json, const struct check_verdict *verdict)
{
    json_begin_array(json, "metrics");
    array_for_each (metric, &verdict->metrics) {
        json_begin_object(json, NULL);
        json_write_text(json, "name", metric->name);
        json_write_text(json, "unit", metric->unit);
        json_write_integer(json, "samples", metric->samples);
        json_write_double(json, "last", metric->last_value);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_findings(struct json_writer *json, const struct check_verdict *verdict)
{
    json_begin_array(json, "findings");
    array_for_each (finding, &verdict->findings) {
        const struct rule_text *rule = &rule_texts[finding->rule];
        json_begin_object(json, NULL);
        json_write_text(json, "severity", gravity_names[rule->gravity]);
        json_write_text(json, "rule", rule->name);
        json_write_text(json, "text", finding->text);
        json_write_text(json, "fix", rule->fix);
        json_write_text(json, "callback", finding->callback);
        json_write_bool(json, "with_extension", finding->with_extension);
        json_end_object(json);
    }
    json_end_array(json);
}

void verdict_print_json(FILE *out, const struct check_verdict *verdict)
{
    const struct trial_table *table = &verdict->table;
    struct json_writer writer = json_writer_indented(out), *json = &writer;
    json_begin_object(json, NULL);
    json_write_integer(json, "format", 1);
    json_write_text(json, "plugin", verdict->name);
    json_write_text(json, "path", verdict->path);
    json_write_bool(json, "passed", has_passed(verdict));
    json_write_known(json, "version", table->is_read ? (int64_t)table->version : -1);
    json_write_text(json, "run_per", run_per_name(table));
    json_write_text(json, "sync", sync_name(table));
    json_write_bool(json, "extension", table->has_extension);
    json_write_strings(json, "tokens", &verdict->tokens);
    write_metrics(json, verdict);
    write_cost(json, "cost", &verdict->plain_cost);
    write_cost(json, "extension_cost", &verdict->extension_cost);
    write_findings(json, verdict);
    write_host(json, "scorep", &verdict->hosts[HOST_SCOREP]);
    write_host(json, "lo2s", &verdict->hosts[HOST_LO2S]);
    json_end_object(json);
}
