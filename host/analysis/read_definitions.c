/* What the definitions tell, before any record is read: runs, facts, problems and metrics. */
#include "analysis/summary_builder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/stored_json.h"
#include "common/clock.h"
#include "common/fail.h"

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
            if (!strings_contain(&builder->stored_formulas, fact->value))
                strings_add(&builder->stored_formulas, fact->value);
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

static void read_job_facts(struct summary_builder *builder, struct part *part,
                           const struct trace_run *run)
{
    struct job_summary *job = &builder->summary->job;
    part->is_node = trace_run_is_node(run);
    part->rank = part->is_node ? -1 : facts_number(&run->facts, FACT_JOB_RANK, -1);
    part->needs_node = facts_number(&run->facts, FACT_JOB_NODE_RECORDED, 0) == 1;
    part->job = builder_keep(builder, facts_text(&run->facts, FACT_JOB_ID));
    if (part->is_node)
        part->label = part->host;
    else if (part->rank >= 0)
        part->label = texts_format(&builder->summary->texts, "rank %" PRId64, part->rank);
    else
        part->label = texts_format(&builder->summary->texts, "run %zu", builder->parts.count);

    job->id = job->id ?: part->job;
    job->launcher =
        job->launcher ?: builder_keep(builder, facts_text(&run->facts, FACT_JOB_LAUNCHER));
    int64_t ranks = facts_number(&run->facts, FACT_JOB_RANKS, 0);
    job->ranks = ranks > job->ranks ? ranks : job->ranks;
}

static void read_run(struct summary_builder *builder, const struct trace_run *run)
{
    struct summary *summary = builder->summary;
    size_t archive = builder->archives.count - 1;
    uint64_t shift = (uint64_t)builder->archives.items[archive].shift;
    const char *pair_ns = facts_text(&run->facts, FACT_REGIONS_PAIR_NS);
    struct part *part = array_push(&builder->parts);
    *part = (struct part){
        .archive = archive,
        .run = run->index,
        .host = builder_keep(builder, run->host),
        .rank = -1,
        .recovered = facts_number(&run->facts, FACT_RECOVERED, 0) == 1,
        .started = run->started + shift,
        .ended = run->ended + shift,
        .pair_ns = pair_ns ? strtod(pair_ns, NULL) : NAN,
        .exit_status = facts_number(&run->facts, FACT_EXIT_STATUS, -1),
        .signal = facts_number(&run->facts, FACT_SIGNAL, -1),
        .energy = figures_unknown(),
    };
    if (builder->is_job)
        read_job_facts(builder, part, run);
    read_facts(builder, part, run);
    add_fact(&summary->ticks, run, FACT_TICKS);
    add_fact(&summary->missed_ticks, run, FACT_MISSED_TICKS);
    add_fact(&summary->own_cpu_ns, run, FACT_OWN_CPU_NS);
    summary->recovered |= part->recovered;
    summary->complete &= !part->recovered;
}

/* The archives of a job's folder line up by their wall clocks, which also keeps times positive. */
static void read_clock(struct summary_builder *builder, struct archive *archive, bool is_folder)
{
    struct summary *summary = builder->summary;
    const struct trace *trace = archive->trace;
    archive->shift = is_folder ? trace->wall_offset : 0;
    if (builder->archives.count > 1)
        return;
    summary->has_wall_time = trace->has_wall_time;
    summary->wall_offset = trace->wall_offset - archive->shift;
    summary->creator = builder_keep(builder, trace->creator);
    summary->foreign = !trace_is_ours(trace);
}

static int read_archive(struct summary_builder *builder, const char *path, bool is_folder)
{
    struct archive opened = {.path = builder_keep(builder, path)};
    int error = archive_open(builder, &opened);
    if (error)
        return error;
    struct archive *archive = array_push(&builder->archives);
    *archive = opened;
    const struct trace *trace = archive->trace;
    builder->is_job =
        is_folder || trace->runs.count > 1 || trace_run_is_merged(trace->runs.items[0]);
    builder->has_regions |= trace->regions.count > 0;
    read_clock(builder, archive, is_folder);

    metrics_collect(builder, archive);
    array_for_each (run, &trace->runs)
        read_run(builder, *run);
    if (is_folder)
        archive_close(archive);
    return 0;
}

/* A node's run begins before its first rank and ends after its last. */
static void find_extent(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    summary->started = UINT64_MAX;
    array_for_each (part, &builder->parts) {
        if (part->is_node && builder->has_lead)
            continue;
        summary->started = part->started < summary->started ? part->started : summary->started;
        summary->ended = part->ended > summary->ended ? part->ended : summary->ended;
    }
    if (summary->ended < summary->started)
        summary->ended = summary->started;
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

int read_definitions(struct summary_builder *builder, const char *path)
{
    CLEANUP(strings_free) struct strings paths = {0};
    bool is_folder = trace_list(path, &paths);
    int error = 0;
    array_for_each (archive, &paths) {
        error = read_archive(builder, *archive, is_folder);
        if (error && (!is_folder || error == -EBUSY || error == -ENOTSUP))
            return error;
        if (error) {
            builder_problem(builder, METRIHOST_LOSS, "job", fail_message(), NULL);
            builder->shortfall = "a part of the job cannot be read";
        }
    }
    if (builder->parts.count == 0)
        return error;
    metrics_list(builder);
    find_extent(builder);
    find_outcome(builder);
    if (builder->is_job)
        job_check(builder);
    return 0;
}
