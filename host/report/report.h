/* The reports of a summary: for a terminal, for programs, and as a page. */
#pragma once

#include "analysis/summary.h"
#include "base/json_writer.h"

/* What summary_options.buckets should be, for the sparklines. */
enum { TERMINAL_BUCKETS = 240 };

enum terminal_detail {
    TERMINAL_BRIEF, /* after a run */
    TERMINAL_FULL,  /* of `report` */
};

/* Takes the width, colour and character set from `out` and the environment. */
void terminal_report(FILE *out, const struct summary *summary, enum terminal_detail detail);

/* docs/reports.md lists the keys. */
void json_report(struct json_writer *json, const char *key, const struct summary *summary);
/* Its parts write members of the open object. */
void json_diagnosis(struct json_writer *json, const struct diagnosis *diagnosis);
void json_functions(struct json_writer *json, const struct summary *summary);
void json_tasks(struct json_writer *json, const struct summary *summary);
/* What a process has beside its metrics; and as items of the open array, those that have none. */
void json_process_members(struct json_writer *json, const struct summary *summary,
                          const struct task_process *process);
void json_other_processes(struct json_writer *json, const struct summary *summary);

/* Asks for the timelines that html_report draws. */
void html_ask(struct summary_options *options);
/* One file that needs no network; its scripts and style are in page/. `path` may be "-". */
int html_report(const char *path, const struct summary *summary, struct trace_progress progress);
/* The same for the campaign in `folder`, from JSON that has no '<'. */
int html_campaign(const char *path, const char *folder, const char *data);
