/* The parts of the data of a run's page. Each bounds its size, so that a page stays under 5 MB. */
#pragma once

#include "report/report.h"

/* Six digits are finer than any screen. Null unless finite. */
void html_write_number(struct json_writer *json, const char *key, double value);
/* Cuts a long text. Returns how many bytes of it html_write_cut keeps. */
size_t html_cut_length(const char *text);
void html_write_cut(struct json_writer *json, const char *key, const char *text);

/*
 * html_rows.c. Gives a shallow copy of `summary` whose lists hold only the rows that the page has
 * room for. The parts below take that copy.
 */
struct summary html_choose_rows(const struct summary *summary);
void html_rows_free(struct summary *shown);

/* html_timelines.c, for page/series.js. */
void html_timelines(struct json_writer *json, const struct summary *shown);
int html_readings(struct json_writer *json, const struct summary *shown, struct trace *trace);

/* html_stacks.c, for page/stacks.js. */
void html_stacks(struct json_writer *json, const struct summary *shown);

/* html_heat.c, for page/heat.js. It takes the whole summary. */
int html_heat(struct json_writer *json, const struct summary *summary, struct trace *trace);

/* html_lanes.c, for page/lanes.js. */
int html_region_calls(struct json_writer *json, const struct summary *shown, struct trace *trace,
                      struct trace_progress progress);
