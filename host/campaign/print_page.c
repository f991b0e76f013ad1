/* The data of a campaign's page, as page/campaign_data.js unpacks it. It stays under 5 MB. */
#include "campaign/print.h"

enum {
    MOST_VALUES = 200000, /* of runs. Past that, only every so many blocks are drawn */
    MOST_LEFT_OUT = 1000,
    MOST_WITH_SENTENCES = 64, /* configurations. More have them for the headline alone */
    DIGITS = 7,
    DIGITS_OF_MEAN = 12, /* a count's interval can be narrow */
};

static void write_number(struct json_writer *json, double value, int digits)
{
    json_write_significant(json, NULL, value, value == round(value) ? 15 : digits);
}

static void write_cell(struct json_writer *json, const struct results *results,
                       const struct column *column, size_t index)
{
    const struct result_cell *cell = &column->cells[index];
    bool is_compared = results_baseline(results, index);
    bool has_sentence = is_compared && (column == results->headline ||
                                        results->plan.configurations.count <= MOST_WITH_SENTENCES);
    AUTO_FREE char *sentence = has_sentence ? words_sentence(results, column, index) : NULL;
    json_begin_array(json, NULL);
    json_write_text(json, NULL, is_compared ? words_verdict(cell->ratio[ALL_RUNS].verdict) : NULL);
    json_write_text(json, NULL, sentence);
    for (int subset = 0; subset < (words_outliers_matter(results, index) ? RUN_SUBSETS : 1);
         subset++) {
        json_begin_array(json, NULL);
        json_write_integer(json, NULL, cell->mean[subset].count);
        write_number(json, cell->mean[subset].value, DIGITS_OF_MEAN);
        write_number(json, cell->mean[subset].high - cell->mean[subset].value, DIGITS);
        write_number(json, cell->ratio[subset].value, DIGITS);
        write_number(json, cell->ratio[subset].low, DIGITS);
        write_number(json, cell->ratio[subset].high, DIGITS);
        json_end_array(json);
    }
    json_end_array(json);
}

static void write_configuration(struct json_writer *json, const struct results *results,
                                size_t index)
{
    const struct configuration *configuration = &results->plan.configurations.items[index];
    campaign_json_begin_configuration(json, results, index);
    json_begin_object(json, "numbers");
    array_for_each (parameter, &configuration->parameters)
        json_write_rounded(json, parameter->key, plan_number_of(parameter->value));
    json_end_object(json);
    json_begin_array(json, "cells");
    array_for_each (column, &results->measured)
        write_cell(json, results, *column, index);
    json_end_array(json);
    json_end_object(json);
}

struct page_runs {
    struct json_writer *json;
    const struct results *results;
    size_t block_step, left_out;
};

static void write_run(void *context, const struct log_entry *run,
                      const struct configuration *configuration, bool is_outlier)
{
    struct page_runs *runs = context;
    struct json_writer *json = runs->json;
    bool is_good = run->status == RUN_OK;
    if (is_good ? (run->block - 1) % runs->block_step : runs->left_out++ >= MOST_LEFT_OUT)
        return;
    json_begin_array(json, NULL);
    json_write_integer(json, NULL, run->number);
    json_write_integer(json, NULL, configuration - runs->results->plan.configurations.items);
    json_write_text(json, NULL, entry_status_name(run->status));
    if (is_good) {
        json_write_integer(json, NULL, is_outlier);
        array_for_each (column, &runs->results->measured)
            write_number(json, entry_number(run, (*column)->metric.name), DIGITS);
    } else {
        json_write_text(json, NULL, run->reason);
    }
    json_end_array(json);
}

int campaign_write_page_data(FILE *out, const struct results *results)
{
    enum { BESIDE_VALUES = 2 }; /* a run's number and status take as much room */
    struct json_writer json = {.stream = out, .line_depth = 1, .in_html = true};
    struct page_runs runs = {
        .json = &json,
        .results = results,
        .block_step = 1 + results->runs * (results->measured.count + BESIDE_VALUES) / MOST_VALUES};
    json_begin_object(&json, NULL);
    campaign_json_head(&json, results);
    campaign_json_ranking(&json, results);
    json_write_integer(&json, "done_runs", results->runs);
    json_write_integer(&json, "outliers", results->outliers);
    json_write_integer(&json, "block_step", runs.block_step);
    json_begin_array(&json, "configurations");
    for (size_t i = 0; i < results->plan.configurations.count; i++)
        write_configuration(&json, results, i);
    json_end_array(&json);
    json_begin_array(&json, "runs");
    int error = results_each_run(results, write_run, &runs);
    json_end_array(&json);
    json_end_object(&json);
    return error;
}
