/* The HTML report: one file that needs no network. Its script and style are in output/page. */
#pragma once

#include "analysis/summary.h"

/* Asks for the timelines that html_report draws. */
void html_ask(struct summary_options *options);

/* Of a run or a job. `path` may be "-". */
int html_report(const char *path, const struct summary *summary, struct trace_progress progress);

/* Of the campaign in `folder`, from the JSON of its results. */
int html_campaign(const char *path, const char *folder, const char *results);
