/* What the definitions tell, before any record is read: runs, facts, problems and metrics. */
#include "analysis/digest.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/fail.h"
#include "trace/read/stored_json.h"

static void read_problem(struct digest *digest, const struct part *part, const char *text)
{
    CLEANUP(stored_json_free) struct json_object *problem = stored_json_parse(text);
    /* One that cannot be read may have been a loss. */
    digest_problem(digest, stored_json_text(problem, "severity") ?: "loss",
                   stored_json_text(problem, "source") ?: "",
                   stored_json_text(problem, "text") ?: text, digest->is_job ? part->label : NULL);
}

/* A rank's fact stands for the job. The first node adds those that only it has. */
static void keep_fact(struct digest *digest, const struct trace_fact *fact)
{
    struct trace_fact kept = {digest_keep(digest, fact->key), digest_keep(digest, fact->value)};
    array_for_each (known, &digest->summary->facts)
        if (known->key == kept.key) {
            *known = kept;
            return;
        }
    *array_push(&digest->summary->facts) = kept;
}

static void read_facts(struct digest *digest, const struct part *part, const struct trace_run *run)
{
    struct summary *summary = digest->summary;
    bool *was_seen = part->is_node ? &digest->has_node : &digest->has_lead;
    bool is_first = !*was_seen, describes = is_first && !digest->has_lead;
    *was_seen = true;
    if (describes) {
        strings_free(&summary->command);
        summary->interval_ns = trace_fact_number(run, "interval_ns", -1);
    }
    array_for_each (fact, &run->facts) {
        if (strcmp(fact->key, "problem") == 0) {
            read_problem(digest, part, fact->value);
        } else if (strcmp(fact->key, "formula") == 0) {
            if (!strings_contain(&digest->stored_formulas, fact->value))
                strings_add(&digest->stored_formulas, fact->value);
        } else if (strcmp(fact->key, "argument") == 0) {
            if (describes)
                strings_add(&summary->command, fact->value);
        } else if (describes || (is_first && !summary_fact(summary, fact->key))) {
            keep_fact(digest, fact);
        }
    }
}

static void add_fact(int64_t *sum, const struct trace_run *run, const char *key)
{
    int64_t number = trace_fact_number(run, key, -1);
    if (number >= 0 && __builtin_add_overflow(*sum < 0 ? 0 : *sum, number, sum))
        *sum = INT64_MAX;
}

static void read_job_facts(struct digest *digest, struct part *part, const struct trace_run *run)
{
    struct job_summary *job = &digest->summary->job;
    part->is_node = trace_run_is_node(run);
    part->rank = part->is_node ? -1 : trace_fact_number(run, "job.rank", -1);
    part->needs_node = trace_fact_number(run, "job.node_recorded", 0) == 1;
    part->job = digest_keep(digest, trace_fact(run, "job.id"));
    if (part->is_node)
        part->label = part->host;
    else if (part->rank >= 0)
        part->label = texts_format(&digest->summary->texts, "rank %" PRId64, part->rank);
    else
        part->label = texts_format(&digest->summary->texts, "run %zu", digest->parts.count);

    job->id = job->id ?: part->job;
    job->launcher = job->launcher ?: digest_keep(digest, trace_fact(run, "job.launcher"));
    int64_t ranks = trace_fact_number(run, "job.ranks", 0);
    job->ranks = ranks > job->ranks ? ranks : job->ranks;
}

static void survey_run(struct digest *digest, const struct trace_run *run)
{
    struct summary *summary = digest->summary;
    size_t archive = digest->archives.count - 1;
    uint64_t shift = (uint64_t)digest->archives.items[archive].shift;
    const char *pair_ns = trace_fact(run, "regions.pair_ns");
    struct part *part = array_push(&digest->parts);
    *part = (struct part){
        .archive = archive,
        .run = run->index,
        .host = digest_keep(digest, run->host),
        .rank = -1,
        .recovered = trace_fact_number(run, "recovered", 0) == 1,
        .started = run->started + shift,
        .ended = run->ended + shift,
        .pair_ns = pair_ns ? strtod(pair_ns, NULL) : NAN,
        .exit_status = trace_fact_number(run, "exit_status", -1),
        .signal = trace_fact_number(run, "signal", -1),
        .energy = figures_unknown(),
    };
    if (digest->is_job)
        read_job_facts(digest, part, run);
    read_facts(digest, part, run);
    add_fact(&summary->ticks, run, "ticks");
    add_fact(&summary->missed_ticks, run, "missed_ticks");
    add_fact(&summary->own_cpu_ns, run, "own_cpu_ns");
    summary->recovered |= part->recovered;
    summary->complete &= !part->recovered;
}

/* The archives of a job's folder line up by their wall clocks, which also keeps times positive. */
static void survey_clock(struct digest *digest, struct archive *archive, bool is_folder)
{
    struct summary *summary = digest->summary;
    const struct trace *trace = archive->trace;
    archive->shift = is_folder ? trace->wall_offset : 0;
    if (digest->archives.count > 1)
        return;
    summary->has_wall_time = trace->has_wall_time;
    summary->wall_offset = trace->wall_offset - archive->shift;
    summary->creator = digest_keep(digest, trace->creator);
    summary->foreign = !trace_is_ours(trace);
}

static int survey_archive(struct digest *digest, const char *path, bool is_folder)
{
    struct archive opened = {.path = digest_keep(digest, path)};
    int error = archive_open(digest, &opened);
    if (error)
        return error;
    struct archive *archive = array_push(&digest->archives);
    *archive = opened;
    const struct trace *trace = archive->trace;
    digest->is_job =
        is_folder || trace->runs.count > 1 || trace_run_is_merged(trace->runs.items[0]);
    digest->has_regions |= trace->regions.count > 0;
    survey_clock(digest, archive, is_folder);

    metrics_collect(digest, archive);
    array_for_each (run, &trace->runs)
        survey_run(digest, *run);
    if (is_folder)
        archive_close(archive);
    return 0;
}

/* A node's run begins before its first rank and ends after its last. */
static void find_extent(struct digest *digest)
{
    struct summary *summary = digest->summary;
    summary->started = UINT64_MAX;
    array_for_each (part, &digest->parts) {
        if (part->is_node && digest->has_lead)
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

static void find_outcome(struct digest *digest)
{
    struct summary *summary = digest->summary;
    const struct part *chosen = NULL;
    array_for_each (part, &digest->parts)
        if (!part->is_node && (!chosen || tells_more(part, chosen)))
            chosen = part;
    if (!chosen)
        return;
    summary->exit_status = chosen->exit_status;
    summary->signal = chosen->signal;
    if (digest->is_job && chosen->exit_status > 0)
        summary->job.failure = (struct job_failure){
            .label = chosen->label,
            .host = chosen->host,
            .rank = chosen->rank,
            .seconds = (double)(chosen->ended - summary->started) / NS_PER_S,
        };
}

int survey(struct digest *digest, const char *path)
{
    CLEANUP(strings_free) struct strings paths = {0};
    bool is_folder = trace_list(path, &paths);
    int error = 0;
    array_for_each (archive, &paths) {
        error = survey_archive(digest, *archive, is_folder);
        if (error && (!is_folder || error == -EBUSY || error == -ENOTSUP))
            return error;
        if (error) {
            digest_problem(digest, "loss", "job", fail_message(), NULL);
            digest->shortfall = "a part of the job cannot be read";
        }
    }
    if (digest->parts.count == 0)
        return error;
    metrics_list(digest);
    find_extent(digest);
    find_outcome(digest);
    if (digest->is_job)
        job_check(digest);
    return 0;
}
