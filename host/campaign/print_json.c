#include <math.h>

#include "campaign/print.h"
#include "campaign/words.h"

/* Lists are written an item at a time, so that memory does not grow with the runs. */
struct list {
    FILE *out;
    size_t count;
};

static struct list list_begin(FILE *out, const char *key)
{
    fprintf(out, "\"%s\": [", key);
    return (struct list){out};
}

static void list_add(struct list *list, json_object *item)
{
    fprintf(list->out, "%s\n  %s", list->count++ ? "," : "", json_line(item));
}

static void set_mean(json_object *into, struct mean mean)
{
    field_set_count(into, "runs", mean.count);
    field_set_number(into, "mean", mean.value);
    field_set_number(into, "deviation", mean.deviation);
    field_set_number(into, "low", mean.low);
    field_set_number(into, "high", mean.high);
}

static void set_ratio(json_object *into, struct ratio ratio)
{
    field_set_count(into, "blocks", ratio.count);
    field_set_number(into, "ratio", ratio.value);
    field_set_number(into, "low", ratio.low);
    field_set_number(into, "high", ratio.high);
    field_set_flag(into, "log_scale", ratio.on_log_scale);
    field_set_text(into, "verdict", words_verdict(ratio.verdict));
}

static void set_idle(json_object *into, struct mean idle)
{
    if (!idle.count) {
        json_set(into, "idle", NULL);
        return;
    }
    json_object *json = field_set_object(into, "idle");
    field_set_number(json, "watts", idle.value);
    field_set_number(json, "low", idle.low);
    field_set_number(json, "high", idle.high);
    field_set_count(json, "measurements", idle.count);
}

static void write_head(FILE *out, const struct results *results)
{
    const struct plan *plan = &results->plan;
    AUTO_JSON json_object *head = json_object_new_object();
    AUTO_FREE char *method = words_method(results);
    field_set_count(head, "format", FOLDER_FORMAT);
    field_set_text(head, "kind", "campaign");
    field_set_text(head, "folder", results->path);
    field_set_flag(head, "finished", results_finished(results));
    field_set_count(head, "planned_runs", plan_total_runs(plan));
    field_set_count(head, "excluded_runs", results->excluded);
    field_set_count(head, "seed", plan->seed);
    field_set_number(head, "confidence", plan->confidence);
    field_set_number(head, "comparison_confidence", results->pair_confidence);
    field_set_text(head, "method", method);
    field_set_text(head, "region", plan->region);
    field_set_text(head, "headline_metric", results->columns.items[results->headline].name);
    field_set_text(head, "meter", results->meter);
    set_idle(head, plan_has_one_idle_group(plan) ? *results->idle : (struct mean){0});
    field_set_list(head, "notes", &results->notes);
    json_set(head, "machine", json_object_get(results->machine));
    json_object_object_foreach (head, key, value)
        fprintf(out, "\"%s\": %s,\n", key, json_line(value));
}

static void write_metrics(struct list list, const struct results *results)
{
    array_for_each (column, &results->columns) {
        if (!column->measured)
            continue;
        AUTO_JSON json_object *item = json_object_new_object();
        field_set_text(item, "name", column->name);
        field_set_text(item, "label", column->label);
        field_set_text(item, "unit", column->unit);
        field_set_text(item, "note", column->mark);
        list_add(&list, item);
    }
}

static void write_configurations(struct list list, const struct results *results)
{
    for (size_t i = 0; i < results->plan.configurations.count; i++) {
        const struct configuration *configuration = &results->plan.configurations.items[i];
        const struct configuration *baseline = results_baseline(results, i);
        AUTO_JSON json_object *item = json_object_new_object();
        field_set_text(item, "name", configuration->name);
        field_set_text(item, "command", configuration->command);
        configuration_set_parameters(item, configuration);
        field_set_text(item, "baseline", baseline ? baseline->name : NULL);
        set_idle(item, results->idle[i]);
        json_object *metrics = field_set_object(item, "metrics");
        array_for_each (column, &results->columns) {
            if (!column->measured)
                continue;
            json_object *metric = field_set_object(metrics, column->name);
            set_mean(metric, column->findings[i].mean[ALL_RUNS]);
            set_mean(field_set_object(metric, "without_outliers"),
                     column->findings[i].mean[WITHOUT_OUTLIERS]);
        }
        list_add(&list, item);
    }
}

static void write_comparisons(struct list list, const struct results *results)
{
    for (size_t i = 0; i < results->plan.configurations.count; i++) {
        const struct configuration *baseline = results_baseline(results, i);
        for (size_t index = 0; baseline && index < results->columns.count; index++) {
            const struct column *column = &results->columns.items[index];
            if (!column->measured)
                continue;
            AUTO_JSON json_object *item = json_object_new_object();
            AUTO_FREE char *sentence = words_sentence(results, index, i);
            field_set_text(item, "baseline", baseline->name);
            field_set_text(item, "candidate", results->plan.configurations.items[i].name);
            field_set_text(item, "metric", column->name);
            set_ratio(item, column->findings[i].ratio[ALL_RUNS]);
            field_set_text(item, "text", sentence);
            set_ratio(field_set_object(item, "without_outliers"),
                      column->findings[i].ratio[WITHOUT_OUTLIERS]);
            if (index == results->headline)
                set_ratio(field_set_object(item, "bootstrap"), results->bootstrap[i]);
            list_add(&list, item);
        }
    }
}

static void write_run(void *list, json_object *entry, const struct configuration *configuration)
{
    field_set_text(entry, "command", configuration->command);
    list_add(list, entry);
}

int campaign_write_json(FILE *out, const struct results *results)
{
    fputs("{\n", out);
    write_head(out, results);
    write_metrics(list_begin(out, "metrics"), results);
    fputs("],\n", out);
    write_configurations(list_begin(out, "configurations"), results);
    fputs("],\n", out);
    write_comparisons(list_begin(out, "comparisons"), results);
    fputs("],\n", out);
    struct list runs = list_begin(out, "runs");
    int error = results_each_run(results, write_run, &runs);
    fputs("]\n}\n", out);
    return error;
}
