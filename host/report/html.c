/* A page: its style, its data and its scripts, in one file. */
#include "report/html_data.h"

#include <sys/param.h>

#include "base/files.h"
#include "base/outfile.h"
#include "common/fail.h"
#include "job/stored_job.h"

enum { LONGEST_TEXT = 200 };

void html_write_number(struct json_writer *json, const char *key, double value)
{
    json_write_significant(json, key, value, 6);
}

size_t html_cut_length(const char *text)
{
    return text_cut_length(text, LONGEST_TEXT);
}

void html_write_cut(struct json_writer *json, const char *key, const char *text)
{
    size_t length = text ? html_cut_length(text) : 0;
    AUTO_FREE char *cut = text && text[length] ? xasprintf("%.*s...", (int)length, text) : NULL;
    json_write_text(json, key, cut ? cut : text);
}

static int inline_file(FILE *out, const char *tag, const char *name)
{
    AUTO_FREE char *relative = xasprintf("share/metrihost/page/%s", name);
    AUTO_FREE char *path = files_installed(relative), *text = NULL;
    int error = files_read_text(path, &text);
    if (error)
        return fail(-error, "cannot read %s: %m; install libjs-dygraphs, and build metrihost again",
                    path);
    fprintf(out, "<%s>\n%s</%s>\n", tag, text, tag);
    return 0;
}

static int open_page(struct outfile *out, const char *path, const char *input)
{
    int error = outfile_spare_input(path, input);
    if (error || (error = outfile_open(out, path)))
        return error;
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta name=\"generator\" content=\"metrihost " METRIHOST_VERSION "\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>metrihost</title>\n",
          out->stream);
    error = inline_file(out->stream, "style", "page.css");
    fputs("<body>\n<noscript>This report needs JavaScript.</noscript>\n"
          "<script type=\"application/json\" id=\"data\">",
          out->stream);
    return error;
}

/* Follows the data. */
static int end_page(struct outfile *out, const char *const *scripts)
{
    fputs("</script>\n", out->stream);
    for (; *scripts; scripts++) {
        int error = inline_file(out->stream, "script", *scripts);
        if (error)
            return error;
    }
    return outfile_commit(out);
}

/* What `report --json` gives, without what the other parts hold in less space. */
static void write_report(struct json_writer *json, const struct summary *shown)
{
    struct summary report = *shown;
    report.tasks.processes.count = report.tasks.programs.count = 0;
    report.profile.functions.count = report.profile.modules.count = 0;
    report.profile.ranks.count = report.profile.threads.count = 0;
    json_report(json, "report", &report);
}

static void write_processes(struct json_writer *json, const struct summary *shown)
{
    json_begin_array(json, "processes");
    array_for_each (listed, &shown->tasks.processes) {
        const struct task_process *process = &listed->process;
        if (process->end < shown->from || process->start > shown->to)
            continue;
        json_begin_array(json, NULL);
        json_write_known(json, NULL, listed->origin.rank);
        json_write_known(json, NULL, process->pid);
        html_write_cut(json, NULL, process->name);
        html_write_cut(json, NULL, process->arguments);
        json_write_integer(json, NULL, (int64_t)(process->start - shown->started));
        json_write_integer(json, NULL, process->end - process->start);
        json_write_known(json, NULL, process->cpu_ns);
        json_write_known(json, NULL, process->peak_bytes);
        json_write_known(json, NULL, process->read_bytes);
        json_write_known(json, NULL, process->written_bytes);
        json_end_array(json);
    }
    json_end_array(json);
}

static void write_counts(struct json_writer *json, const struct summary *summary)
{
    json_begin_object(json, "counts");
    json_write_integer(json, "threads", MAX(summary->threads.count, summary->tasks.threads.count));
    json_write_integer(json, "processes",
                       MAX(summary->processes.count, summary->tasks.processes.count));
    json_write_integer(json, "regions", summary->regions.count);
    json_write_integer(json, "problems", summary->problems.count);
    json_end_object(json);
}

static int write_data(struct json_writer *json, const struct summary *summary,
                      struct trace_progress progress)
{
    CLEANUP(stored_job_free) struct stored_job job = {0};
    int error = stored_job_open(&job, summary->path);
    if (error)
        return error;
    CLEANUP(html_rows_free) struct summary shown = html_choose_rows(summary);
    json_begin_object(json, NULL);
    write_report(json, &shown);
    write_processes(json, &shown);
    write_counts(json, summary);
    json_write_integer(json, "busy_metric", summary->busy_metric);
    static const char *const roles[] = {
        [ENERGY_IN_TOTAL] = "in_total", [ENERGY_APART] = "apart", [ENERGY_TOTAL] = "total"};
    json_begin_array(json, "energy_roles");
    array_for_each (metric, &summary->metrics)
        json_write_text(json, NULL, roles[metric->energy]);
    json_end_array(json);
    html_timelines(json, &shown);
    html_stacks(json, &shown);

    error = html_readings(json, &shown, job.trace);
    if (!error)
        error = html_heat(json, summary, job.trace);
    if (!error)
        error = html_region_calls(json, &shown, job.trace, progress);
    json_end_object(json);
    return error;
}

int html_report(const char *path, const struct summary *summary, struct trace_progress progress)
{
    static const char *const scripts[] = {
        "dygraph.js", "common.js",     "figure.js", "selection.js",  "series.js",    "timeline.js",
        "chart.js",   "run_charts.js", "lanes.js",  "heat.js",       "processes.js", "stacks.js",
        "flame.js",   "headline.js",   "ranks.js",  "run_tables.js", "run.js",       NULL};
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = open_page(&out, path, summary->path);
    if (error)
        return error;
    struct json_writer json = {.stream = out.stream, .line_depth = 1, .in_html = true};
    error = write_data(&json, summary, progress);
    return error ? error : end_page(&out, scripts);
}

int html_campaign(const char *path, const char *folder, const char *data)
{
    static const char *const scripts[] = {
        "common.js",          "figure.js",           "campaign_text.js",
        "campaign_data.js",   "campaign_results.js", "campaign_sweep.js",
        "campaign_tables.js", "campaign.js",         NULL};
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = open_page(&out, path, folder);
    if (error)
        return error;
    fputs(data, out.stream);
    return end_page(&out, scripts);
}
