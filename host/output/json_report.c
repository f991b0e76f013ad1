#include "output/json_report.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "output/json_values.h"

enum { REPORT_FORMAT = 1 };

static struct json_object *new_object(void)
{
    return must(json_object_new_object());
}

static struct json_object *new_array(void)
{
    return must(json_object_new_array());
}

static struct json_object *flag(bool value)
{
    return must(json_object_new_boolean(value));
}

static struct json_object *seconds_or_null(int64_t ns)
{
    return ns < 0 ? NULL : json_number((double)ns / NS_PER_S);
}

static struct json_object *total_of(const struct figures *figures)
{
    return figures->is_whole ? json_whole(figures->whole) : json_number(figures->total);
}

static void set_marks(struct json_object *object, const struct marks *marks)
{
    json_set(object, "estimate", json_text(marks->estimate));
    json_set(object, "coverage", json_number(marks->coverage));
    json_set(object, "partial", json_text(marks->partial));
    json_set(object, "invalid", json_text(marks->invalid));
}

static struct json_object *describe_spread(const struct spread *spread)
{
    if (spread->count == 0)
        return NULL;
    struct json_object *object = new_object();
    json_set(object, "count", json_whole(spread->count));
    json_set(object, "min", json_number(spread->min));
    json_set(object, "mean", json_number(spread->mean));
    json_set(object, "max", json_number(spread->max));
    json_set(object, "deviation", json_number(spread->deviation));
    json_set(object, "min_at", json_text(spread->min_at));
    json_set(object, "max_at", json_text(spread->max_at));
    return object;
}

static struct json_object *describe_metric(const struct metric_summary *metric)
{
    static const char *const kinds[] = {"counter", "gauge", "derived"};
    const struct figures *figures = &metric->figures;
    struct json_object *object = new_object();
    json_set(object, "name", json_text(metric->name));
    json_set(object, "unit", json_text(metric->unit));
    json_set(object, "kind", json_text(kinds[metric->kind]));
    json_set(object, "peak", flag(metric->is_peak));
    json_set(object, "total", total_of(figures));
    json_set(object, "seconds", json_number(figures->seconds));
    json_set(object, "rate", json_number(figures->rate));
    json_set(object, "min", json_number(figures->min));
    json_set(object, "mean", json_number(figures->mean));
    json_set(object, "max", json_number(figures->max));
    json_set(object, "samples", json_whole(figures->samples));
    json_set(object, "missed", json_whole(figures->marks.missed));
    set_marks(object, &figures->marks);
    json_set(object, "scope", json_text(trace_scope_name(metric->scope)));
    json_set(object, "source", json_text(*metric->source ? metric->source : NULL));
    json_set(object, "description", json_text(*metric->description ? metric->description : NULL));
    json_set(object, "formula", json_text(metric->formula));
    json_set(object, "spread", describe_spread(&metric->spread));
    return object;
}

static void set_thread_metrics(struct json_object *object, const struct summary *summary,
                               const struct thread_summary *thread)
{
    struct json_object *totals = json_set(object, "totals", new_object());
    struct json_object *gauges = NULL, *marks = NULL;
    array_for_each (entry, &thread->metrics) {
        const struct metric_summary *metric = &summary->metrics.items[entry->metric];
        const struct figures *figures = &entry->figures;
        if (metric->kind == METRIC_GAUGE) {
            gauges = gauges ?: json_set(object, "gauges", new_object());
            struct json_object *gauge = json_set(gauges, metric->name, new_object());
            json_set(gauge, "min", json_number(figures->min));
            json_set(gauge, "mean", json_number(figures->mean));
            json_set(gauge, "max", json_number(figures->max));
        } else {
            json_set(totals, metric->name, total_of(figures));
        }
        if (figures->marks.estimate || figures->marks.partial || figures->marks.invalid) {
            marks = marks ?: json_set(object, "marks", new_object());
            set_marks(json_set(marks, metric->name, new_object()), &figures->marks);
        }
    }
}

static struct json_object *describe_thread(const struct summary *summary,
                                           const struct thread_summary *thread, bool is_process)
{
    struct json_object *object = new_object();
    json_set(object, "pid", json_known(thread->pid));
    if (!is_process)
        json_set(object, "tid", json_known(thread->tid));
    json_set(object, "name", json_text(thread->name));
    if (!is_process)
        json_set(object, "process", json_text(thread->process));
    json_set(object, "host", json_text(thread->host));
    if (summary->job.ranks)
        json_set(object, "rank", json_known(thread->rank));
    json_set(object, "seconds", seconds_or_null((int64_t)(thread->last - thread->first) ?: -1));
    set_thread_metrics(object, summary, thread);
    return object;
}

static struct json_object *describe_energy(const struct energy_summary *energy)
{
    if (!energy->measured)
        return NULL;
    struct json_object *object = new_object();
    json_set(object, "joules", json_number(energy->joules));
    json_set(object, "valid", flag(energy->valid));
    json_set(object, "mean_watts", json_number(energy->mean_watts));
    json_set(object, "peak_watts", json_number(energy->peak_watts));
    json_set(object, "peak_seconds", json_number(energy->peak_seconds));
    json_set(object, "delay_product", json_number(energy->delay_product));
    json_set(object, "route", json_text(energy->route));
    set_marks(object, &energy->marks);
    struct json_object *domains = json_set(object, "domains", new_array());
    array_for_each (domain, &energy->domains) {
        struct json_object *entry = json_append(domains, new_object());
        json_set(entry, "name", json_text(domain->name));
        json_set(entry, "joules", json_number(domain->joules));
        json_set(entry, "in_total", flag(domain->in_total));
        json_set(entry, "mean_watts", json_number(domain->mean_watts));
        set_marks(entry, &domain->marks);
    }
    return object;
}

static struct json_object *describe_path(const struct region_summary *region)
{
    struct json_object *path = new_array();
    for (; region; region = region->parent)
        if (json_object_array_put_idx(path, region->depth, json_text(region->name)) != 0)
            out_of_memory();
    return path;
}

static struct json_object *describe_region(const struct summary *summary,
                                           const struct region_summary *region)
{
    struct json_object *object = new_object();
    json_set(object, "path", describe_path(region));
    json_set(object, "kind", json_text(region->kind));
    json_set(object, "calls", json_whole(region->calls));
    json_set(object, "seconds", json_number(region->seconds));
    json_set(object, "exclusive_seconds", json_number(region->exclusive_seconds));
    json_set(object, "min_seconds", json_number(region->min_seconds));
    json_set(object, "mean_seconds", json_number(region->mean_seconds));
    json_set(object, "max_seconds", json_number(region->max_seconds));
    json_set(object, "elapsed_seconds", json_number(region->elapsed_seconds));
    json_set(object, "percent", json_number(region->percent));
    json_set(object, "overhead_seconds", json_number(region->overhead_seconds));
    json_set(object, "untraced", json_whole(region->untraced));
    json_set(object, "open", flag(region->open));
    json_set(object, "joules", json_number(region->joules));
    json_set(object, "joules_bound", json_number(region->joules_bound));
    if (summary->energy.measured)
        set_marks(json_set(object, "energy_marks", new_object()), &region->energy_marks);
    struct json_object *totals = json_set(object, "totals", new_object());
    struct json_object *estimates = json_set(object, "estimates", new_object());
    array_for_each (entry, &region->metrics) {
        const char *name = summary->metrics.items[entry->metric].name;
        json_set(totals, name, json_number(entry->value));
        if (entry->estimate)
            json_set(estimates, name, json_text(entry->estimate));
    }
    json_set(object, "unknown", json_text(region->unknown));
    json_set(object, "threads", describe_spread(&region->threads));
    json_set(object, "ranks", describe_spread(&region->ranks));
    return object;
}

static struct json_object *describe_focus(const struct summary *summary)
{
    struct region_summary sum;
    if (summary_region(summary, summary->region, &sum) != 0)
        return NULL;
    struct json_object *object = describe_region(summary, &sum);
    json_object_object_del(object, "path");
    json_set(object, "name", json_text(summary->region));
    free(sum.metrics.items);
    return object;
}

static struct json_object *describe_problem(const struct problem *problem)
{
    struct json_object *object = new_object();
    json_set(object, "severity", json_text(problem->severity));
    json_set(object, "source", json_text(problem->source));
    json_set(object, "text", json_text(problem->text));
    if (problem->at) {
        json_set(object, "at", json_text(problem->at));
        json_set(object, "repeats", json_whole(problem->repeats));
    }
    return object;
}

static struct json_object *describe_job(const struct job_summary *job)
{
    if (job->ranks == 0)
        return NULL;
    struct json_object *object = new_object();
    json_set(object, "id", json_text(job->id));
    json_set(object, "launcher", json_text(job->launcher));
    json_set(object, "ranks", json_whole(job->ranks));
    json_set(object, "ranks_found", json_whole(job->ranks_found));
    json_set(object, "seconds", describe_spread(&job->seconds));
    json_set(object, "joules", describe_spread(&job->joules));
    json_set(object, "imbalance", json_number(job->imbalance));
    struct json_object *nodes = json_set(object, "nodes", new_array());
    array_for_each (node, &job->nodes) {
        struct json_object *entry = json_append(nodes, new_object());
        json_set(entry, "host", json_text(node->host));
        json_set(entry, "ranks", json_whole(node->ranks));
        json_set(entry, "joules", json_number(node->joules));
        json_set(entry, "mean_watts", json_number(node->mean_watts));
        set_marks(entry, &node->marks);
    }
    return object;
}

static struct json_object *describe_start(const struct summary *summary)
{
    struct timespec wall = clock_timespec(summary->started + (uint64_t)summary->wall_offset);
    struct tm utc;
    if (!summary->has_wall_time || !gmtime_r(&wall.tv_sec, &utc))
        return NULL;
    char date[32];
    strftime(date, sizeof date, "%FT%T", &utc);
    AUTO_FREE char *text = xasprintf("%s.%06ldZ", date, wall.tv_nsec / 1000);
    return json_text(text);
}

static struct json_object *describe_window(const struct summary *summary)
{
    if (!summary->windowed)
        return NULL;
    struct json_object *object = new_object();
    json_set(object, "from", seconds_or_null((int64_t)(summary->from - summary->started)));
    json_set(object, "to", seconds_or_null((int64_t)(summary->to - summary->started)));
    return object;
}

static void set_run(struct json_object *report, const struct summary *summary)
{
    json_set(report, "format", json_whole(REPORT_FORMAT));
    struct json_object *command = json_set(report, "command", new_array());
    array_for_each (word, &summary->command)
        json_append(command, json_text(*word));
    json_set(report, "exit_status", json_known(summary->exit_status));
    json_set(report, "signal", json_known(summary->signal));
    json_set(report, "seconds", json_number(summary->seconds));
    json_set(report, "complete", flag(summary->complete));
    json_set(report, "recovered", flag(summary->recovered));
    json_set(report, "started", describe_start(summary));
    json_set(report, "window", describe_window(summary));
    json_set(report, "creator", json_text(*summary->creator ? summary->creator : NULL));
    json_set(report, "interval_seconds", seconds_or_null(summary->interval_ns));
    json_set(report, "ticks", json_known(summary->ticks));
    json_set(report, "missed_ticks", json_known(summary->missed_ticks));
    json_set(report, "own_cpu_seconds", seconds_or_null(summary->own_cpu_ns));
    json_set(report, "records", json_whole(summary->records));
}

void json_report(FILE *out, const struct summary *summary)
{
    struct json_object *report = new_object(), *list;
    set_run(report, summary);
    list = json_set(report, "metrics", new_array());
    array_for_each (metric, &summary->metrics)
        json_append(list, describe_metric(metric));
    list = json_set(report, "threads", new_array());
    array_for_each (thread, &summary->threads)
        json_append(list, describe_thread(summary, thread, false));
    list = json_set(report, "processes", new_array());
    array_for_each (process, &summary->processes)
        json_append(list, describe_thread(summary, process, true));
    json_set(report, "energy", describe_energy(&summary->energy));
    list = json_set(report, "regions", new_array());
    array_for_each (region, &summary->regions)
        json_append(list, describe_region(summary, *region));
    if (summary->region)
        json_set(report, "region", describe_focus(summary));
    json_set(report, "job", describe_job(&summary->job));
    list = json_set(report, "problems", new_array());
    array_for_each (problem, &summary->problems)
        json_append(list, describe_problem(problem));
    struct json_object *facts = json_set(report, "facts", new_object());
    array_for_each (fact, &summary->facts)
        json_set(facts, fact->key, json_text(fact->value));
    json_print(out, report);
    json_object_put(report);
}
