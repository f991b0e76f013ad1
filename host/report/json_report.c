#include "report/report.h"

#include <stdlib.h>
#include <time.h>

#include "common/clock.h"

enum { REPORT_FORMAT = 1 };

static void write_total(struct json_writer *json, const char *key, const struct figures *figures)
{
    if (figures->is_whole)
        json_write_integer(json, key, figures->whole);
    else
        json_write_double(json, key, figures->total);
}

static void write_level(struct json_writer *json, const struct figures *figures)
{
    json_write_double(json, "min", figures->min);
    json_write_double(json, "mean", figures->mean);
    json_write_double(json, "max", figures->max);
}

static void write_marks(struct json_writer *json, const struct quality *quality)
{
    json_write_text(json, "estimate", quality->estimate);
    json_write_double(json, "coverage", quality->coverage);
    json_write_text(json, "partial", quality->partial);
    json_write_text(json, "invalid", quality->invalid);
}

static void write_spread(struct json_writer *json, const char *key, const struct spread *spread)
{
    if (!json_begin_object_if(json, key, spread->count > 0))
        return;
    json_write_integer(json, "count", spread->count);
    json_write_double(json, "min", spread->min);
    json_write_double(json, "mean", spread->mean);
    json_write_double(json, "max", spread->max);
    json_write_double(json, "deviation", spread->deviation);
    json_write_text(json, "min_at", spread->min_at);
    json_write_text(json, "max_at", spread->max_at);
    json_end_object(json);
}

static void write_metric(struct json_writer *json, const struct metric_summary *metric)
{
    static const char *const kinds[] = {"counter", "gauge", "derived"};
    const struct figures *figures = &metric->figures;
    json_begin_object(json, NULL);
    json_write_text(json, "name", metric->definition.name);
    json_write_text(json, "unit", metric->definition.unit);
    json_write_text(json, "kind", kinds[metric->kind]);
    json_write_bool(json, "peak", metric->definition.is_peak);
    write_total(json, "total", figures);
    json_write_double(json, "seconds", figures->seconds);
    json_write_double(json, "rate", figures->rate);
    write_level(json, figures);
    json_write_integer(json, "samples", figures->samples);
    json_write_integer(json, "missed", figures->quality.missed);
    write_marks(json, &figures->quality);
    json_write_text(json, "scope", scope_name(metric->scope));
    json_write_nonempty(json, "source", metric->plugin);
    json_write_nonempty(json, "description", metric->definition.description);
    json_write_text(json, "formula", metric->formula);
    write_spread(json, "spread", &metric->spread);
    json_end_object(json);
}

static bool is_marked(const struct quality *quality)
{
    return quality->estimate || quality->partial || quality->invalid;
}

static void write_thread_metrics(struct json_writer *json, const struct metric_summary *metrics,
                                 const struct thread_summary *thread)
{
    bool has_gauges = false, has_marks = false;
    json_begin_object(json, "totals");
    array_for_each (entry, &thread->metrics) {
        has_marks |= is_marked(&entry->figures.quality);
        if (metrics[entry->metric].kind == METRIC_GAUGE)
            has_gauges = true;
        else
            write_total(json, metrics[entry->metric].definition.name, &entry->figures);
    }
    json_end_object(json);
    if (has_gauges) {
        json_begin_object(json, "gauges");
        array_for_each (entry, &thread->metrics)
            if (metrics[entry->metric].kind == METRIC_GAUGE) {
                json_begin_object(json, metrics[entry->metric].definition.name);
                write_level(json, &entry->figures);
                json_end_object(json);
            }
        json_end_object(json);
    }
    if (has_marks) {
        json_begin_object(json, "marks");
        array_for_each (entry, &thread->metrics)
            if (is_marked(&entry->figures.quality)) {
                json_begin_object(json, metrics[entry->metric].definition.name);
                write_marks(json, &entry->figures.quality);
                json_end_object(json);
            }
        json_end_object(json);
    }
}

static void write_thread(struct json_writer *json, const struct summary *summary,
                         const struct thread_summary *thread, bool is_process)
{
    json_begin_object(json, NULL);
    json_write_known(json, "pid", thread->pid);
    if (!is_process)
        json_write_known(json, "tid", thread->tid);
    json_write_text(json, "name", thread->name);
    if (!is_process)
        json_write_text(json, "process", thread->process);
    json_write_text(json, "host", thread->host);
    if (summary->job.ranks || thread->rank >= 0)
        json_write_known(json, "rank", thread->rank);
    json_write_seconds(json, "seconds",
                       thread->last > thread->first ? (int64_t)(thread->last - thread->first) : -1);
    write_thread_metrics(json, summary->metrics.items, thread);
    if (thread->listed)
        json_process_members(json, summary, &thread->listed->process);
    json_end_object(json);
}

static void write_energy(struct json_writer *json, const struct energy_summary *energy,
                         double own_joules)
{
    if (!json_begin_object_if(json, "energy", energy->measured))
        return;
    json_write_double(json, "joules", energy->joules);
    json_write_double(json, "own_joules", own_joules);
    json_write_bool(json, "valid", energy->valid);
    json_write_double(json, "mean_watts", energy->mean_watts);
    json_write_double(json, "peak_watts", energy->peak_watts);
    json_write_double(json, "peak_seconds", energy->peak_seconds);
    json_write_double(json, "delay_product", energy->delay_product);
    json_write_text(json, "route", energy->route);
    write_marks(json, &energy->quality);
    json_begin_array(json, "domains");
    array_for_each (domain, &energy->domains) {
        json_begin_object(json, NULL);
        json_write_text(json, "name", domain->name);
        json_write_double(json, "joules", domain->joules);
        json_write_bool(json, "in_total", domain->in_total);
        json_write_double(json, "mean_watts", domain->mean_watts);
        write_marks(json, &domain->quality);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_path(struct json_writer *json, const struct region_summary *region)
{
    if (region->parent)
        write_path(json, region->parent);
    json_write_text(json, NULL, region->name);
}

static void write_region_figures(struct json_writer *json, const struct summary *summary,
                                 const struct region_summary *region)
{
    const struct metric_summary *metrics = summary->metrics.items;
    json_write_text(json, "kind", region->kind);
    json_write_integer(json, "calls", region->calls);
    json_write_double(json, "seconds", region->seconds);
    json_write_double(json, "exclusive_seconds", region->exclusive_seconds);
    json_write_double(json, "min_seconds", region->min_seconds);
    json_write_double(json, "mean_seconds", region->mean_seconds);
    json_write_double(json, "max_seconds", region->max_seconds);
    json_write_double(json, "elapsed_seconds", region->elapsed_seconds);
    json_write_double(json, "percent", region->percent);
    json_write_double(json, "overhead_seconds", region->overhead_seconds);
    json_write_integer(json, "untraced", region->untraced);
    json_write_bool(json, "open", region->open);
    json_write_double(json, "joules", region->joules);
    json_write_double(json, "joules_bound", region->joules_bound);
    if (summary->energy.measured) {
        json_begin_object(json, "energy_marks");
        write_marks(json, &region->energy_quality);
        json_end_object(json);
    }
    json_begin_object(json, "totals");
    array_for_each (entry, &region->metrics)
        json_write_double(json, metrics[entry->metric].definition.name, entry->value);
    json_end_object(json);
    json_begin_object(json, "estimates");
    array_for_each (entry, &region->metrics)
        if (entry->estimate)
            json_write_text(json, metrics[entry->metric].definition.name, entry->estimate);
    json_end_object(json);
    json_write_text(json, "unknown", region->unknown);
    write_spread(json, "threads", &region->threads);
    write_spread(json, "ranks", &region->ranks);
}

static void write_focus(struct json_writer *json, const struct summary *summary)
{
    struct region_summary sum;
    if (!json_begin_object_if(json, "region", summary_region(summary, summary->region, &sum) == 0))
        return;
    json_write_text(json, "name", summary->region);
    write_region_figures(json, summary, &sum);
    json_end_object(json);
    free(sum.metrics.items);
}

static void write_problem(struct json_writer *json, const struct problem *problem)
{
    json_begin_object(json, NULL);
    problem_encode(json, problem);
    if (problem->at) {
        json_write_text(json, "at", problem->at);
        json_write_integer(json, "repeats", problem->repeats);
    }
    json_end_object(json);
}

static void write_failure(struct json_writer *json, const struct job_failure *failure)
{
    if (!json_begin_object_if(json, "failure", failure->label))
        return;
    json_write_text(json, "at", failure->label);
    json_write_known(json, "rank", failure->rank);
    json_write_text(json, "host", failure->host);
    json_write_double(json, "seconds", failure->seconds);
    json_end_object(json);
}

static void write_job(struct json_writer *json, const struct job_summary *job)
{
    if (!json_begin_object_if(json, "job", job->ranks > 0))
        return;
    json_write_text(json, "id", job->id);
    json_write_text(json, "launcher", job->launcher);
    json_write_integer(json, "ranks", job->ranks);
    json_write_integer(json, "ranks_found", job->ranks_found);
    write_failure(json, &job->failure);
    write_spread(json, "seconds", &job->seconds);
    write_spread(json, "joules", &job->joules);
    json_write_double(json, "imbalance", job->imbalance);
    json_begin_array(json, "nodes");
    array_for_each (node, &job->nodes) {
        json_begin_object(json, NULL);
        json_write_text(json, "host", node->host);
        json_write_integer(json, "ranks", node->ranks);
        json_write_double(json, "joules", node->joules);
        json_write_double(json, "mean_watts", node->mean_watts);
        json_write_double(json, "peak_bytes", node->peak_bytes);
        write_marks(json, &node->quality);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

/* NULL if it is unknown. The caller frees it. */
static char *describe_start(const struct summary *summary)
{
    struct timespec wall = clock_timespec(summary->started + (uint64_t)summary->wall_offset);
    struct tm utc;
    if (!summary->has_wall_time || !gmtime_r(&wall.tv_sec, &utc))
        return NULL;
    char date[32];
    strftime(date, sizeof date, "%FT%T", &utc);
    return xasprintf("%s.%06ldZ", date, wall.tv_nsec / 1000);
}

static void write_window(struct json_writer *json, const struct summary *summary)
{
    if (!json_begin_object_if(json, "window", summary->windowed))
        return;
    json_write_seconds(json, "from", (int64_t)(summary->from - summary->started));
    json_write_seconds(json, "to", (int64_t)(summary->to - summary->started));
    json_end_object(json);
}

static void write_run(struct json_writer *json, const struct summary *summary)
{
    json_write_integer(json, "format", REPORT_FORMAT);
    json_write_strings(json, "command", &summary->command);
    json_write_known(json, "exit_status", summary->exit_status);
    json_write_known(json, "signal", summary->signal);
    json_write_double(json, "seconds", summary->seconds);
    json_write_bool(json, "complete", summary->complete);
    json_write_bool(json, "recovered", summary->recovered);
    AUTO_FREE char *started = describe_start(summary);
    json_write_text(json, "started", started);
    write_window(json, summary);
    json_write_nonempty(json, "creator", summary->creator);
    json_write_seconds(json, "interval_seconds", summary->interval_ns);
    json_write_seconds(json, "longest_interval_seconds", summary->longest_interval_ns);
    json_write_known(json, "ticks", summary->ticks);
    json_write_known(json, "missed_ticks", summary->missed_ticks);
    json_write_seconds(json, "own_cpu_seconds", summary->own_cpu_ns);
    json_write_integer(json, "records", summary->records);
}

void json_report(struct json_writer *json, const char *key, const struct summary *summary)
{
    json_begin_object(json, key);
    write_run(json, summary);
    json_diagnosis(json, &summary->diagnosis);
    json_begin_array(json, "metrics");
    array_for_each (metric, &summary->metrics)
        write_metric(json, metric);
    json_end_array(json);
    json_begin_array(json, "threads");
    array_for_each (thread, &summary->threads)
        write_thread(json, summary, thread, false);
    json_end_array(json);
    json_begin_array(json, "processes");
    array_for_each (process, &summary->processes)
        write_thread(json, summary, process, true);
    json_other_processes(json, summary);
    json_end_array(json);
    json_tasks(json, summary);
    write_energy(json, &summary->energy, summary->diagnosis.own_joules);
    json_begin_array(json, "regions");
    array_for_each (region, &summary->regions) {
        json_begin_object(json, NULL);
        json_begin_array(json, "path");
        write_path(json, *region);
        json_end_array(json);
        write_region_figures(json, summary, *region);
        json_end_object(json);
    }
    json_end_array(json);
    if (summary->region)
        write_focus(json, summary);
    json_functions(json, summary);
    write_job(json, &summary->job);
    json_begin_array(json, "problems");
    array_for_each (problem, &summary->problems)
        write_problem(json, problem);
    json_end_array(json);
    facts_encode(json, "facts", &summary->facts);
    json_end_object(json);
}
