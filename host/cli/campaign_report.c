/* `report` on a stored campaign. */
#include <stdlib.h>
#include <string.h>

#include "base/outfile.h"
#include "campaign/print.h"
#include "cli/campaigns.h"
#include "report/report.h"

typedef int campaign_writer(FILE *out, const struct results *results);

static int write_page(const struct results *results, const char *path)
{
    AUTO_FREE char *json = NULL;
    FILE *stream = xopen_memstream(&json, NULL);
    int error = campaign_write_page_data(stream, results);
    fclose(stream);
    return error ? error : html_campaign(path, results->path, json);
}

static int write_figure(const struct results *results, const struct campaigns_view *view)
{
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = outfile_spare_input(view->svg, results->path);
    if (!error)
        error = outfile_open(&out, view->svg);
    if (!error)
        error = campaign_write_figure(out.stream, results, view->figure);
    return error ? error : outfile_commit(&out);
}

/* NULL if there is no such format. */
static campaign_writer *table_writer(const char *format)
{
    if (strcmp(format, "markdown") == 0)
        return campaign_write_markdown;
    if (strcmp(format, "latex") == 0)
        return campaign_write_latex;
    return strcmp(format, "csv") == 0 ? campaign_write_csv : NULL;
}

static const char *contradiction(const struct campaigns_view *view)
{
    if (view->table && !table_writer(view->table))
        return "--table takes markdown, latex or csv";
    if (view->figure && !view->svg)
        return "--figure needs --svg FILE";
    if (view->json + (view->table != NULL) + text_equals(view->svg, "-") +
            text_equals(view->html, "-") >
        1)
        return "only one of --json, --table, --svg and --html can write to standard output";
    return NULL;
}

int campaigns_show(const char *folder, const struct campaigns_view *view)
{
    if (contradiction(view))
        return command_misused(&report_command, "%s", contradiction(view));
    CLEANUP(gate_free) struct gate gate = {0};
    if (gate_add_rules(&gate, &view->rules))
        return command_fail(EXIT_USAGE);
    CLEANUP(results_free) struct results results;
    int error = results_read(folder, &view->revision, &results);
    if (!error && view->html)
        error = write_page(&results, view->html);
    if (!error && view->svg)
        error = write_figure(&results, view);
    if (!error && view->json)
        error = campaign_write_json(stdout, &results);
    results.shows_medians = view->medians;
    results.shows_all = view->all;
    if (!error && view->table)
        error = table_writer(view->table)(stdout, &results);
    else if (!error && !view->json && !view->html && !view->svg)
        error = campaign_write_text(stdout, &results);
    if (error)
        return command_fail(EXIT_FAILURE);
    gate_judge_results(&gate, &results);
    return campaigns_close_gate(&gate);
}
