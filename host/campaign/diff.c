#include "campaign/diff.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "campaign/outcome.h"
#include "campaign/print.h"
#include "common/fail.h"
#include "model/conditions.h"

#define GIVE_OTHERS "give two runs, such as CAMPAIGN/runs/000001, or campaigns of the same plan"

static const double ERROR_RATE = 0.05;

/* A run or job, which has a summary, or else a campaign. */
struct diff_input {
    const char *path;
    struct summary *summary;
    struct log_entry run;
    struct results results;
    struct facts facts;
};

static void input_free(struct diff_input *input)
{
    summary_free(&input->summary);
    entry_free(&input->run);
    results_free(&input->results);
    free(input->facts.items);
}

/* Those facts that stay the same from run to run, under the names that a campaign has for them. */
static void add_run_facts(struct diff *diff, struct diff_input *input)
{
    static const struct fact kept[] = {
        {FACT_MACHINE_HOSTNAME, "hostname"},
        {FACT_MACHINE_KERNEL, "kernel"},
        {FACT_MACHINE_ARCHITECTURE, "architecture"},
        {FACT_MACHINE_CPU, "cpu"},
        {FACT_MACHINE_CPUS, "cpus"},
        {FACT_CORES, "cores"},
        {FACT_PACKAGES, "packages"},
        {FACT_NUMA_NODES, "numa_nodes"},
        {FACT_MEMORY_BYTES, "memory_bytes"},
        {FACT_ALLOWED_CPUS, "allowed_cpus"},
        {FACT_CPU_QUOTA_MILLI, "cpu_quota_milli"},
        {FACT_MEMORY_LIMIT_BYTES, "memory_limit_bytes"},
        {FACT_VERSION, "metrihost"},
    };
    const struct summary *summary = input->summary;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        facts_add(&input->facts, &diff->texts, kept[i].value,
                  facts_text(&summary->facts, kept[i].key));
    array_for_each (fact, &summary->facts)
        if (text_starts_with(fact->key, FACT_PREFIX_ENVIRONMENT))
            facts_add(&input->facts, &diff->texts, fact->key + strlen(FACT_PREFIX_ENVIRONMENT),
                      fact->value);
    AUTO_FREE char *command = strings_join(&summary->command, " ");
    facts_add(&input->facts, &diff->texts, "command", command);
    facts_add(&input->facts, &diff->texts, "meter", input->run.meter);
    if (summary->job.ranks)
        facts_add(&input->facts, &diff->texts, "job",
                  texts_format(&diff->texts, "%jd ranks on %zu nodes", (intmax_t)summary->job.ranks,
                               summary->job.nodes.count));
}

static int read_run(struct diff *diff, struct diff_input *input)
{
    int error = summary_read(input->path, NULL, &input->summary);
    if (error)
        return error;
    struct summary *summary = input->summary;
    struct log_entry *run = &input->run;
    *run = entry_new(ENTRY_RUN);
    if (summary->signal > 0 || summary->exit_status > 0)
        entry_exclude(run, RUN_FAILED, "its command failed");
    if (!summary->complete && !summary->foreign)
        entry_exclude(run, RUN_INVALID, "it is not complete");
    if (!energy_total(summary))
        meter_adopt(summary);
    outcome_add(run, summary,
                (struct outcome_rules){.keeps_domains = true, .always_partial = true});
    add_run_facts(diff, input);
    if (run->status != RUN_OK)
        strings_format_once(&diff->notes, "%s may look better than it is: %s.", input->path,
                            run->reason);
    if (run->is_busy)
        strings_format_once(
            &diff->notes,
            "Other processes were busy during %s, and their energy is in its figures.",
            input->path);
    diff->has_bad_runs |= run->status != RUN_OK;
    return 0;
}

static int read_campaign(struct diff *diff, struct diff_input *input)
{
    const struct results *results = &input->results;
    int error = results_read(input->path, NULL, &input->results);
    if (error)
        return error;
    array_for_each (fact, &results->machine)
        facts_add(&input->facts, &diff->texts, fact->key, fact->value);
    facts_add(&input->facts, &diff->texts, "meter", results->meter);
    size_t planned = plan_total_runs(&results->plan), good = results->runs - results->excluded;
    if (good < planned)
        strings_format_once(
            &diff->notes,
            "%s lacks %zu of its %zu runs, which failed, are invalid or were not made.",
            input->path, planned - good, planned);
    diff->has_bad_runs |= good < planned;
    return 0;
}

static int read_input(struct diff *diff, enum diff_side side, struct diff_input *input)
{
    bool is_campaign = folder_is_campaign(input->path);
    int error = is_campaign ? read_campaign(diff, input) : read_run(diff, input);
    if (error)
        return error;
    diff->paths[side] = texts_keep(&diff->texts, input->path);
    diff->kinds[side] = is_campaign ? "campaign" : "run";
    if (!is_campaign && input->summary->job.ranks)
        diff->kinds[side] = "job";
    return 0;
}

/* A short run, an older release and the other kind of folder all state less. That is no change. */
static bool state_the_same_facts(const struct diff_input *a, const struct diff_input *b)
{
    if (!a->summary || !b->summary)
        return !a->summary && !b->summary;
    return facts_text(&a->summary->facts, FACT_WATCHED_NS) &&
           facts_text(&b->summary->facts, FACT_WATCHED_NS);
}

static void compare_facts(struct diff *diff, const struct diff_input *a, const struct diff_input *b)
{
    bool absence_counts = state_the_same_facts(a, b);
    array_for_each (fact, &a->facts) {
        const char *after = facts_text(&b->facts, fact->key);
        if (after ? strcmp(after, fact->value) != 0 : absence_counts)
            *array_push(&diff->changes) =
                (struct diff_fact){.key = fact->key, .values = {fact->value, after}};
    }
    array_for_each (fact, &b->facts)
        if (absence_counts && !facts_text(&a->facts, fact->key))
            *array_push(&diff->changes) =
                (struct diff_fact){.key = fact->key, .values = {NULL, fact->value}};
}

static size_t count_members(const struct diff_input *input)
{
    return input->summary ? 1 : input->results.plan.configurations.count;
}

static const char *name_of(const struct diff_input *input, size_t member)
{
    return input->summary ? input->path : input->results.plan.configurations.items[member].name;
}

/* Where the runs of a campaign's configurations go. */
struct trace_pass {
    struct diff *diff;
    const struct results *results;
    enum diff_side side;
    struct diff_table **tables; /* by configuration; NULL for one that has no partner */
};

static void add_trace(void *context, const struct log_entry *run,
                      const struct configuration *configuration, bool is_outlier)
{
    struct trace_pass *pass = context;
    const struct plan *plan = &pass->results->plan;
    struct diff_table *table = pass->tables[configuration - plan->configurations.items];
    if (!table || run->status != RUN_OK || !run->trace)
        return;
    AUTO_FREE char *path = xasprintf("%s/%s", pass->results->path, run->trace);
    CLEANUP(summary_free) struct summary *summary = NULL;
    if (summary_read(path, NULL, &summary))
        strings_format_once(
            &pass->diff->notes,
            "Some traces of %s cannot be read, so its regions, programs and functions lack "
            "those runs.",
            pass->results->path);
    else
        diff_table_add_details(table, pass->side, order_block(plan, run->number - 1), summary);
}

static void add_metrics(struct diff_table *table, enum diff_side side,
                        const struct results *results, size_t member)
{
    /* Each campaign has an idle power of its own, whose error the runs do not show. */
    array_for_each (item, &results->measured) {
        const struct column *column = *item;
        struct sample sample = results_sample(results, column, member);
        for (size_t i = 0; column != &results->columns.items[COLUMN_NET] && i < sample.count; i++)
            diff_table_add_metric(table, side, i,
                                  &(struct run_value){.name = column->metric.name,
                                                      .unit = column->metric.unit,
                                                      .number = sample.values[i],
                                                      .quality = column->quality});
    }
}

static int fill_tables(struct diff *diff, enum diff_side side, const struct diff_input *input,
                       struct diff_table **tables)
{
    if (input->summary) {
        array_for_each (value, &input->run.values)
            diff_table_add_metric(*tables, side, 0, value);
        diff_table_add_details(*tables, side, 0, input->summary);
        return 0;
    }
    for (size_t i = 0; i < count_members(input); i++)
        if (tables[i])
            add_metrics(tables[i], side, &input->results, i);
        else
            strings_format_once(&diff->notes, "Only %s has '%s'.", input->path, name_of(input, i));
    struct trace_pass pass = {
        .diff = diff, .results = &input->results, .side = side, .tables = tables};
    return results_each_run(&input->results, add_trace, &pass);
}

static void begin_pair(struct diff *diff, struct diff_table *table,
                       const struct diff_input inputs[SIDES], const size_t members[SIDES])
{
    struct diff_pair *pair = array_push(&diff->pairs);
    table->texts = &diff->texts;
    for (int side = 0; side < SIDES; side++) {
        const struct results *results = &inputs[side].results;
        pair->names[side] = texts_keep(&diff->texts, name_of(&inputs[side], members[side]));
        pair->runs[side] = table->runs[side] = 1;
        if (!inputs[side].summary) {
            table->runs[side] = results->plan.blocks;
            pair->runs[side] = results_time(results, members[side])->mean[ALL_RUNS].count;
        }
    }
    if (inputs[BEFORE].summary || inputs[AFTER].summary)
        return;
    struct diff_fact change = {
        .key = texts_format(&diff->texts, "the command of '%s'", pair->names[AFTER])};
    for (int side = 0; side < SIDES; side++)
        change.values[side] = texts_keep(
            &diff->texts, inputs[side].results.plan.configurations.items[members[side]].command);
    if (change.values[BEFORE] != change.values[AFTER])
        *array_push(&diff->changes) = change;
}

static int compare_members(struct diff *diff, const struct diff_input inputs[SIDES])
{
    const struct diff_input *a = &inputs[BEFORE], *b = &inputs[AFTER];
    size_t count_a = count_members(a), count_b = count_members(b);
    AUTO_FREE struct diff_table *tables = xcalloc(count_a, sizeof *tables);
    AUTO_FREE struct diff_table **of_a = xcalloc(count_a, sizeof(struct diff_table *));
    AUTO_FREE struct diff_table **of_b = xcalloc(count_b, sizeof(struct diff_table *));
    for (size_t i = 0; i < count_a; i++) {
        for (size_t j = 0; !of_a[i] && j < count_b; j++) {
            if (of_b[j] || (count_a * count_b > 1 && strcmp(name_of(a, i), name_of(b, j)) != 0))
                continue;
            of_a[i] = of_b[j] = &tables[diff->pairs.count];
            begin_pair(diff, of_a[i], inputs, (size_t[]){i, j});
        }
    }
    if (!diff->pairs.count)
        return fail(EINVAL, "%s and %s have no configuration of the same name; " GIVE_OTHERS,
                    a->path, b->path);
    int error = fill_tables(diff, BEFORE, a, of_a);
    if (!error)
        error = fill_tables(diff, AFTER, b, of_b);
    for (size_t i = 0; i < diff->pairs.count; i++)
        diff_table_finish(&tables[i], ERROR_RATE / (double)diff->pairs.count,
                          &diff->pairs.items[i]);
    return error;
}

int diff_read(const char *before, const char *after, struct diff *diff)
{
    *diff = (struct diff){0};
    CLEANUP(input_free) struct diff_input a = {.path = before};
    CLEANUP(input_free) struct diff_input b = {.path = after};
    int error = read_input(diff, BEFORE, &a);
    if (error || (error = read_input(diff, AFTER, &b)))
        return error;
    if (strcmp(or_empty(a.results.plan.region), or_empty(b.results.plan.region)) != 0)
        return fail(EINVAL, "%s and %s do not cover the same region; " GIVE_OTHERS, before, after);
    compare_facts(diff, &a, &b);
    const char *meter_a = facts_text(&a.facts, "meter"), *meter_b = facts_text(&b.facts, "meter");
    if (meter_a && meter_b && strcmp(meter_a, meter_b) != 0)
        strings_format_once(
            &diff->notes,
            "The two energies come from different meters, so their ratio says little.");
    return compare_members(diff, (struct diff_input[]){a, b});
}

void diff_free(struct diff *diff)
{
    array_for_each (pair, &diff->pairs)
        free(pair->rows.items);
    free(diff->pairs.items);
    free(diff->changes.items);
    strings_free(&diff->notes);
    texts_free(&diff->texts);
}

void diff_judge(const struct diff *diff, struct gate *gate)
{
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (pair, &diff->pairs) {
        AUTO_FREE char *subject =
            diff->pairs.count > 1
                ? xasprintf("'%s'", pair->names[AFTER])
                : xasprintf("%s against %s", diff->paths[AFTER], diff->paths[BEFORE]);
        array_for_each (row, &pair->rows) {
            if (row->section == DIFF_METRICS)
                strings_add_once(&names, row->key);
            gate_judge(gate, &(struct gate_case){.name = row->key,
                                                 .subject = subject,
                                                 .before = row->means[BEFORE].value,
                                                 .after = row->means[AFTER].value,
                                                 .ratio = row->ratio});
        }
    }
    gate_finish(gate, &names, diff->has_bad_runs);
}
