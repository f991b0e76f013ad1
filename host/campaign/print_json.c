#include "campaign/print.h"

/* The object stays open for more members. */
static void begin_mean(struct json_writer *json, const char *key, struct mean mean)
{
    json_begin_object(json, key);
    json_write_integer(json, "runs", mean.count);
    json_write_rounded(json, "mean", mean.value);
    json_write_rounded(json, "deviation", mean.deviation);
    json_write_rounded(json, "low", mean.low);
    json_write_rounded(json, "high", mean.high);
}

static void write_ratio(struct json_writer *json, struct ratio ratio)
{
    json_write_integer(json, "blocks", ratio.count);
    json_write_rounded(json, "ratio", ratio.value);
    json_write_rounded(json, "low", ratio.low);
    json_write_rounded(json, "high", ratio.high);
    json_write_bool(json, "log_scale", ratio.on_log_scale);
    json_write_text(json, "verdict", words_verdict(ratio.verdict));
}

static void write_idle(struct json_writer *json, struct mean idle)
{
    if (!json_begin_object_if(json, "idle", idle.count))
        return;
    json_write_rounded(json, "watts", idle.value);
    json_write_rounded(json, "low", idle.low);
    json_write_rounded(json, "high", idle.high);
    json_write_integer(json, "measurements", idle.count);
    json_end_object(json);
}

static void write_metric(struct json_writer *json, const struct column *column)
{
    AUTO_FREE char *mark = entry_mark(&column->quality);
    json_begin_object(json, NULL);
    json_write_text(json, "name", column->metric.name);
    json_write_text(json, "label", column->label);
    json_write_text(json, "unit", column->metric.unit);
    json_write_text(json, "note", mark);
    json_end_object(json);
}

void campaign_json_head(struct json_writer *json, const struct results *results)
{
    const struct plan *plan = &results->plan;
    AUTO_FREE char *method = words_method(results);
    json_write_integer(json, "format", FOLDER_FORMAT);
    json_write_text(json, "kind", "campaign");
    json_write_text(json, "folder", results->path);
    json_write_bool(json, "finished", results->runs == plan_total_runs(plan));
    json_write_integer(json, "planned_runs", plan_total_runs(plan));
    json_write_integer(json, "excluded_runs", results->excluded);
    json_write_integer(json, "seed", plan->seed);
    json_write_rounded(json, "confidence", plan->confidence);
    json_write_rounded(json, "comparison_confidence", results->pair_confidence);
    json_write_text(json, "method", method);
    json_write_text(json, "region", plan->region);
    json_write_text(json, "headline_metric", results->headline->metric.name);
    json_write_text(json, "meter", results->meter);
    write_idle(json, plan_has_one_idle_group(plan) ? results->rows->idle : (struct mean){0});
    json_write_strings(json, "notes", &results->notes);
    if (results->machine.count)
        facts_encode(json, "machine", &results->machine);
    else
        json_write_null(json, "machine");
    json_begin_array(json, "metrics");
    array_for_each (column, &results->measured)
        write_metric(json, *column);
    json_end_array(json);
}

void campaign_json_begin_configuration(struct json_writer *json, const struct results *results,
                                       size_t index)
{
    const struct configuration *configuration = &results->plan.configurations.items[index];
    const struct configuration *baseline = results_baseline(results, index);
    json_begin_object(json, NULL);
    json_write_text(json, "name", configuration->name);
    json_write_text(json, "command", configuration->command);
    facts_encode(json, "parameters", &configuration->parameters);
    json_write_text(json, "baseline", baseline ? baseline->name : NULL);
    write_idle(json, results->rows[index].idle);
}

static void write_configuration(struct json_writer *json, const struct results *results,
                                size_t index)
{
    campaign_json_begin_configuration(json, results, index);
    json_begin_object(json, "metrics");
    array_for_each (column, &results->measured) {
        const struct mean *mean = (*column)->cells[index].mean;
        begin_mean(json, (*column)->metric.name, mean[ALL_RUNS]);
        struct quartiles quartiles = statistics_quartiles(results_sample(results, *column, index));
        json_write_rounded(json, "median", quartiles.median);
        json_write_rounded(json, "lower_quartile", quartiles.lower);
        json_write_rounded(json, "upper_quartile", quartiles.upper);
        begin_mean(json, "without_outliers", mean[WITHOUT_OUTLIERS]);
        json_end_object(json);
        json_end_object(json);
    }
    json_end_object(json);
    json_end_object(json);
}

static void write_comparison(struct json_writer *json, const struct results *results,
                             const struct column *column, size_t index)
{
    AUTO_FREE char *sentence = words_sentence(results, column, index);
    json_begin_object(json, NULL);
    json_write_text(json, "baseline", results_baseline(results, index)->name);
    json_write_text(json, "candidate", results->plan.configurations.items[index].name);
    json_write_text(json, "metric", column->metric.name);
    write_ratio(json, column->cells[index].ratio[ALL_RUNS]);
    json_write_text(json, "text", sentence);
    struct rank_test test = results_rank_test(results, column, index);
    json_write_rounded(json, "wilcoxon_p", test.p);
    json_write_rounded(json, "rank_biserial", test.rank_biserial);
    json_write_rounded(json, "cohens_d", test.cohens_d);
    json_begin_object(json, "without_outliers");
    write_ratio(json, column->cells[index].ratio[WITHOUT_OUTLIERS]);
    json_end_object(json);
    if (column == results->headline) {
        json_begin_object(json, "bootstrap");
        write_ratio(json, results->rows[index].bootstrap);
        json_end_object(json);
    }
    json_end_object(json);
}

void campaign_json_ranking(struct json_writer *json, const struct results *results)
{
    AUTO_FREE char *winner = results->ranking.count > 1 ? words_winner(results) : NULL;
    json_write_text(json, "best", results->ranks_most_first ? "most" : "least");
    json_write_text(json, "winner", winner);
    json_begin_array(json, "ranking");
    array_for_each (index, &results->ranking) {
        const struct result_row *row = &results->rows[*index];
        json_begin_object(json, NULL);
        json_write_text(json, "name", results->plan.configurations.items[*index].name);
        json_write_rounded(json, "mean", results->headline->cells[*index].mean[ALL_RUNS].value);
        json_write_bool(json, "pareto", row->is_on_front);
        if (index != results->ranking.items) {
            json_begin_object(json, "to_first");
            write_ratio(json, row->to_first);
            json_end_object(json);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_sittings(struct json_writer *json, const struct results *results)
{
    json_write_bool(json, "extended", results->plan.stages.count > 1);
    json_begin_array(json, "sittings");
    array_for_each (sitting, &results->sittings) {
        json_begin_object(json, NULL);
        json_write_nonempty(json, "started", sitting->started);
        json_write_integer(json, "first_run", sitting->first_run);
        json_write_integer(json, "last_run", sitting->last_run);
        json_write_integer(json, "first_block", sitting->first_block);
        json_write_integer(json, "last_block", sitting->last_block);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_run(void *json, const struct log_entry *run,
                      const struct configuration *configuration, bool is_outlier)
{
    json_begin_object(json, NULL);
    entry_encode_run(json, run);
    json_write_bool(json, "outlier", is_outlier);
    json_write_text(json, "command", configuration->command);
    json_end_object(json);
}

int campaign_write_json(FILE *out, const struct results *results)
{
    struct json_writer json = {.stream = out, .line_depth = 2};
    json_begin_object(&json, NULL);
    campaign_json_head(&json, results);
    json_begin_array(&json, "configurations");
    for (size_t i = 0; i < results->plan.configurations.count; i++)
        write_configuration(&json, results, i);
    json_end_array(&json);
    json_begin_array(&json, "comparisons");
    for (size_t i = 0; i < results->plan.configurations.count; i++)
        array_for_each (column, &results->measured)
            if (results_baseline(results, i))
                write_comparison(&json, results, *column, i);
    json_end_array(&json);
    campaign_json_ranking(&json, results);
    write_sittings(&json, results);
    json_begin_array(&json, "runs");
    int error = results_each_run(results, write_run, &json);
    json_end_array(&json);
    json_end_object(&json);
    return error;
}
