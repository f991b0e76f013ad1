#include "output/verdict.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "output/json_values.h"
#include "output/quantity.h"
#include "output/screen.h"

enum { MOST_METRICS_SHOWN = 12 };

static const char *scope_name(const struct trial_table *table)
{
    static const char *const names[] = {"PER_THREAD", "PER_PROCESS", "PER_HOST", "ONCE"};
    return table->is_read && table->run_per < COUNT_OF(names) ? names[table->run_per] : NULL;
}

static const char *sync_name(const struct trial_table *table)
{
    static const char *const names[] = {"STRICTLY_SYNC", "SYNC", "ASYNC_EVENT", "ASYNC"};
    return table->is_read && table->sync < COUNT_OF(names) ? names[table->sync] : NULL;
}

static bool has_passed(const struct verdict *verdict)
{
    return !verdict->counts[GRAVITY_BREACH] && !verdict->counts[GRAVITY_OBSTACLE];
}

/* Labels are padded alike, so that the texts line up. */
#define PRINT_LINE(screen, style, label, ...)                                                      \
    do {                                                                                           \
        AUTO_FREE char *padded = xasprintf("%-10s", label);                                        \
        screen_paragraph(screen, style, padded, __VA_ARGS__);                                      \
    } while (0)

static void print_metrics(const struct screen *screen, const struct verdict *verdict)
{
    for (size_t i = 0; i < MIN(verdict->metrics.count, MOST_METRICS_SHOWN); i++) {
        const struct checked_metric *metric = &verdict->metrics.items[i];
        PRINT_LINE(screen, STYLE_DIM, "metric", "%s: %" PRIu64 " value%s%s%s", metric->name,
                   metric->samples, metric->samples == 1 ? "" : "s",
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

static void print_findings(const struct screen *screen, const struct verdict *verdict,
                           enum gravity gravity)
{
    const struct finding *end = verdict->findings.items + verdict->findings.count;
    array_for_each (finding, &verdict->findings) {
        const struct rule_text *rule = &rule_texts[finding->rule];
        if (rule->gravity != gravity)
            continue;
        PRINT_LINE(screen, gravity == GRAVITY_BREACH ? STYLE_ERROR : STYLE_WARNING,
                   gravity_name(gravity), "%s%s",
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

void verdict_print(FILE *out, const struct verdict *verdict)
{
    struct screen screen = screen_for(out);
    const struct trial_table *table = &verdict->table;
    PRINT_LINE(&screen, STYLE_DIM, "plugin", "%s", verdict->path ? verdict->path : verdict->name);
    if (scope_name(table) && sync_name(table))
        PRINT_LINE(&screen, STYLE_DIM, "kind", "%s, %s%s", scope_name(table), sync_name(table),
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

static struct json_object *json_cost(const struct trial_cost *cost)
{
    if (!cost->reads)
        return NULL;
    struct json_object *entry = must(json_object_new_object());
    json_set(entry, "reads", json_whole(cost->reads));
    json_set(entry, "median_seconds", json_number((double)cost->median_ns / NS_PER_S));
    json_set(entry, "longest_seconds", json_number((double)cost->longest_ns / NS_PER_S));
    json_set(entry, "background_cpu_share", json_number(cost->background_share));
    return entry;
}

static struct json_object *json_host(const struct host_verdict *host)
{
    struct json_object *entry = must(json_object_new_object());
    json_set(entry, "accepts",
             host->acceptance == ACCEPTANCE_UNKNOWN
                 ? NULL
                 : must(json_object_new_boolean(host->acceptance == ACCEPTANCE_YES)));
    json_set(entry, "reason", json_text(host->reason));
    return entry;
}

static struct json_object *json_metrics(const struct verdict *verdict)
{
    struct json_object *list = must(json_object_new_array());
    array_for_each (metric, &verdict->metrics) {
        struct json_object *entry = json_append(list, must(json_object_new_object()));
        json_set(entry, "name", json_text(metric->name));
        json_set(entry, "unit", json_text(metric->unit));
        json_set(entry, "samples", json_whole(metric->samples));
        json_set(entry, "last", json_number(metric->last_value));
    }
    return list;
}

static struct json_object *json_findings(const struct verdict *verdict)
{
    struct json_object *list = must(json_object_new_array());
    array_for_each (finding, &verdict->findings) {
        const struct rule_text *rule = &rule_texts[finding->rule];
        struct json_object *entry = json_append(list, must(json_object_new_object()));
        json_set(entry, "severity", json_text(gravity_name(rule->gravity)));
        json_set(entry, "rule", json_text(rule->name));
        json_set(entry, "text", json_text(finding->text));
        json_set(entry, "fix", json_text(rule->fix));
        json_set(entry, "callback", json_text(finding->callback));
        json_set(entry, "with_extension", must(json_object_new_boolean(finding->with_extension)));
    }
    return list;
}

void verdict_print_json(FILE *out, const struct verdict *verdict)
{
    const struct trial_table *table = &verdict->table;
    struct json_object *root = must(json_object_new_object());
    json_set(root, "format", json_whole(1));
    json_set(root, "plugin", json_text(verdict->name));
    json_set(root, "path", json_text(verdict->path));
    json_set(root, "passed", must(json_object_new_boolean(has_passed(verdict))));
    json_set(root, "version", table->is_read ? json_whole(table->version) : NULL);
    json_set(root, "run_per", json_text(scope_name(table)));
    json_set(root, "sync", json_text(sync_name(table)));
    json_set(root, "extension", must(json_object_new_boolean(table->has_extension)));
    struct json_object *tokens = json_set(root, "tokens", must(json_object_new_array()));
    array_for_each (token, &verdict->tokens)
        json_append(tokens, json_text(*token));
    json_set(root, "metrics", json_metrics(verdict));
    json_set(root, "cost", json_cost(&verdict->plain_cost));
    json_set(root, "extension_cost", json_cost(&verdict->extension_cost));
    json_set(root, "findings", json_findings(verdict));
    json_set(root, "scorep", json_host(&verdict->hosts[HOST_SCOREP]));
    json_set(root, "lo2s", json_host(&verdict->hosts[HOST_LO2S]));
    json_print(out, root);
    json_object_put(root);
}
