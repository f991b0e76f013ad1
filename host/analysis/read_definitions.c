/* What the definitions tell, before any record is read: runs, facts, problems and metrics. */
#include "analysis/summary_builder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/stored_json.h"
#include "common/clock.h"
#include "job/stored_job.h"
#include "model/conditions.h"

static void read_problem(struct summary_builder *builder, const struct part *part, const char *text)
{
    CLEANUP(stored_json_free) struct json_object *object = stored_json_parse(text);
    struct problem problem = problem_decode(object, text);
    builder_problem(builder, problem.severity, problem.source, problem.text,
                    builder->is_job ? part->label : NULL);
}

/* A rank's fact stands for the job. The first node adds those that only it has. */
static void keep_fact(struct summary_builder *builder, const struct fact *fact)
{
    struct fact kept = {builder_keep(builder, fact->key), builder_keep(builder, fact->value)};
    array_for_each (known, &builder->summary->facts)
        if (known->key == kept.key) {
            *known = kept;
            return;
        }
    *array_push(&builder->summary->facts) = kept;
}

static void read_facts(struct summary_builder *builder, const struct part *part,
                       const struct trace_run *run)
{
    struct summary *summary = builder->summary;
    bool *was_seen = part->is_node ? &builder->has_node : &builder->has_lead;
    bool is_first = !*was_seen, describes = is_first && !builder->has_lead;
    *was_seen = true;
    if (describes) {
        strings_free(&summary->command);
        summary->interval_ns = facts_number(&run->facts, FACT_INTERVAL_NS, -1);
    }
    array_for_each (fact, &run->facts) {
        if (strcmp(fact->key, FACT_PROBLEM) == 0) {
            read_problem(builder, part, fact->value);
        } else if (strcmp(fact->key, FACT_FORMULA) == 0) {
            strings_add_once(&builder->stored_formulas, fact->value);
        } else if (strcmp(fact->key, FACT_TASKS) == 0) {
            continue; /* see tasks_read */
        } else if (strcmp(fact->key, FACT_ARGUMENT) == 0) {
            if (describes)
                strings_add(&summary->command, fact->value);
        } else if (describes || (is_first && !facts_text(&summary->facts, fact->key))) {
            keep_fact(builder, fact);
        }
    }
}

static void add_fact(int64_t *sum, const struct trace_run *run, const char *key)
{
    int64_t number = facts_number(&run->facts, key, -1);
    if (number >= 0 && __builtin_add_overflow(*sum < 0 ? 0 : *sum, number, sum))
        *sum = INT64_MAX;
}

static void read_place(struct summary_builder *builder, struct part *part,
                       const struct job_part *place)
{
    struct job_summary *job = &builder->summary->job;
    part->is_node = place->is_node;
    part->rank = place->rank;
    if (part->is_node)
        part->label = part->host;
    else if (part->rank >= 0)
        part->label = texts_format(&builder->summary->texts, "rank %" PRId64, part->rank);
    else
        part->label = texts_format(&builder->summary->texts, "run %zu", builder->parts.count);

    job->ranks_found += !part->is_node;
    if (!job->id)
        job->id = builder_keep(builder, place->job_id);
    if (!job->launcher)
        job->launcher = builder_keep(builder, place->launcher);
}

static void read_run(struct summary_builder *builder, const struct trace_run *run,
                     const struct job_part *place)
{
    struct summary *summary = builder->summary;
    const char *pair_ns = facts_text(&run->facts, FACT_REGIONS_PAIR_NS);
    struct part *part = array_push(&builder->parts);
    *part = (struct part){
        .run = run->index,
        .host = builder_keep(builder, run->host),
        .rank = -1,
        .recovered = facts_number(&run->facts, FACT_RECOVERED, 0) == 1,
        .started = run->started,
        .ended = run->ended,
        .pair_ns = pair_ns ? strtod(pair_ns, NULL) : NAN,
        .exit_status = facts_number(&run->facts, FACT_EXIT_STATUS, -1),
        .signal = facts_number(&run->facts, FACT_SIGNAL, -1),
    };
    if (builder->is_job)
        read_place(builder, part, place);
    read_facts(builder, part, run);
    int64_t interval_ns = facts_number(&run->facts, FACT_INTERVAL_NS, -1);
    interval_ns = facts_number(&run->facts, FACT_LONGEST_INTERVAL_NS, interval_ns);
    summary->longest_interval_ns = MAX(summary->longest_interval_ns, interval_ns);
    add_fact(&summary->ticks, run, FACT_TICKS);
    add_fact(&summary->missed_ticks, run, FACT_MISSED_TICKS);
    add_fact(&summary->own_cpu_ns, run, FACT_OWN_CPU_NS);
    summary->recovered |= part->recovered;
    summary->complete &= !part->recovered && !facts_text(&run->facts, FACT_SNAPSHOT);
}

/* A failure outranks a status that is not known, and that outranks success. */
static bool tells_more(const struct part *part, const struct part *than)
{
    if (than->exit_status > 0)
        return part->exit_status > 0 && part->ended < than->ended;
    return part->exit_status != 0;
}

static void find_outcome(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    const struct part *chosen = NULL;
    array_for_each (part, &builder->parts)
        if (!part->is_node && (!chosen || tells_more(part, chosen)))
            chosen = part;
    if (!chosen)
        return;
    summary->exit_status = chosen->exit_status;
    summary->signal = chosen->signal;
    if (builder->is_job && chosen->exit_status > 0)
        summary->job.failure = (struct job_failure){
            .label = chosen->label,
            .host = chosen->host,
            .rank = chosen->rank,
            .seconds = (double)(chosen->ended - summary->started) / NS_PER_S,
        };
}

/* Makes a loss of `names`, unless that is NULL, and then `*mark` has its text. */
static void report_fault(struct summary_builder *builder, const char *heading, const char *names,
                         const char **mark)
{
    if (!names)
        return;
    *mark = texts_format(&builder->summary->texts, "%s: %s", heading, names);
    builder_problem(builder, METRIHOST_LOSS, "job", *mark, NULL);
}

static void read_job(struct summary_builder *builder, const struct stored_job *job)
{
    builder->summary->job.ranks = job->ranks ? job->ranks : (int64_t)job->runs.count;
    array_for_each (reason, &job->unreadable) {
        builder_problem(builder, METRIHOST_LOSS, "job", *reason, NULL);
        builder->shortfall = "a part of the job cannot be read";
    }
    report_fault(builder, "missing", job->missing, &builder->shortfall);
    report_fault(builder, "there more than once", job->repeated, &builder->excess);
    report_fault(builder, "of another job", job->strangers, &builder->excess);
    if (job->alignment)
        keep_fact(builder, &(struct fact){FACT_JOB_ALIGNMENT, job->alignment});
}

/* Metrics that share a name add up, though their scales may differ. */
static size_t list_metric(struct summary_builder *builder, const struct metric *metric)
{
    struct summary *summary = builder->summary;
    const char *name = builder_keep(builder, metric->name);
    array_for_each (known, &summary->metrics)
        if (known->definition.name == name) {
            known->definition.is_peak |= metric->is_peak;
            return known->definition.index;
        }
    struct metric definition = *metric;
    definition.index = summary->metrics.count;
    definition.name = name;
    definition.stored_name = builder_keep(builder, metric->stored_name);
    definition.description = builder_keep(builder, metric->description);
    definition.unit = builder_keep(builder, metric->unit);
    definition.origin.source = builder_keep(builder, metric->origin.source);
    *array_push(&summary->metrics) = (struct metric_summary){
        .definition = definition,
        .plugin = "",
        .kind = metric->mode == MODE_ABSOLUTE ? METRIC_GAUGE : METRIC_COUNTER,
        .figures = figures_unknown(),
    };
    return definition.index;
}

static void index_trace(struct summary_builder *builder)
{
    const struct trace *trace = builder->trace;
    builder->metric_of = xcalloc(trace->metrics.count, sizeof *builder->metric_of);
    array_for_each (metric, &trace->metrics)
        builder->metric_of[(*metric)->index] = list_metric(builder, *metric);
    builder->region_names = xcalloc(trace->regions.count, sizeof *builder->region_names);
    array_for_each (region, &trace->regions)
        builder->region_names[(*region)->index] = builder_keep(builder, (*region)->name);
    /* Threads last: a metric that has a wider series then needs no timeline of theirs. */
    for (int threads = 0; threads <= 1; threads++)
        array_for_each (location, &trace->locations)
            if ((*location)->is_thread == threads)
                *array_push(&builder->parts.items[(*location)->run->index].locations) = *location;
}

static int compare_hosts(const void *left, const void *right)
{
    const struct part *a = *(struct part *const *)left, *b = *(struct part *const *)right;
    return a->host == b->host ? COMPARE(a, b) : strverscmp(a->host, b->host);
}

static void list_hosts(struct summary_builder *builder)
{
    struct part_list sorted = {0};
    array_for_each (part, &builder->parts)
        *array_push(&sorted) = part;
    array_sort(&sorted, compare_hosts);
    array_for_each (part, &sorted) {
        if (part == sorted.items || (*part)->host != part[-1]->host)
            (void)array_push(&builder->hosts);
        *array_push(array_last(&builder->hosts)) = *part;
    }
    free(sorted.items);
}

int read_definitions(struct summary_builder *builder, const char *path)
{
    CLEANUP(stored_job_free) struct stored_job job = {0};
    int error = stored_job_open(&job, path);
    if (error)
        return error;
    const struct trace *trace = builder->trace = job.trace;
    job.trace = NULL;
    builder->is_job = job.is_job;

    struct summary *summary = builder->summary;
    summary->has_wall_time = trace->has_wall_time;
    summary->wall_offset = trace->wall_offset;
    summary->creator = builder_keep(builder, trace->creator);
    summary->foreign = !trace_is_ours(trace);
    summary->started = job.started;
    summary->ended = job.ended;
    for (size_t i = 0; i < job.runs.count; i++)
        read_run(builder, trace->runs.items[i], &job.runs.items[i].part);
    index_trace(builder);
    list_hosts(builder);
    find_outcome(builder);
    if (job.is_job)
        read_job(builder, &job);
    return 0;
}
