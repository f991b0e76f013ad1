/* A campaign's results and its plan, in each format. Those that list runs read the log again. */
#pragma once

#include <stdio.h>

#include "base/screen.h"
#include "campaign/results.h"

int campaign_write_text(FILE *out, const struct results *results);
int campaign_write_json(FILE *out, const struct results *results);
/* print_page.c: what the page's scripts read. */
int campaign_write_page_data(FILE *out, const struct results *results);
int campaign_write_csv(FILE *out, const struct results *results);
int campaign_write_markdown(FILE *out, const struct results *results);
int campaign_write_latex(FILE *out, const struct results *results);

/* print_json.c: the members that the page has too. The last leaves its object open. */
void campaign_json_head(struct json_writer *json, const struct results *results);
void campaign_json_ranking(struct json_writer *json, const struct results *results);
void campaign_json_begin_configuration(struct json_writer *json, const struct results *results,
                                       size_t index);

/* print_ranking.c: a line for each configuration, and then what they come to. */
void campaign_write_ranking(const struct screen *screen, const struct results *results);
/* Needs two that are ranked. The caller frees it. */
char *words_winner(const struct results *results);

/*
 * print_figures.c: the headline as SVG. `figure` is "ratios", "runs", "pareto" or the name of a
 * parameter; NULL for the first of these that there is something to draw for.
 */
int campaign_write_figure(FILE *out, const struct results *results, const char *figure);

/* What would run, for people. */
void campaign_write_plan(FILE *out, const struct plan *plan, const char *folder);

/* words.c: results in words, the same in every format. Numbers come by value, for printf. */

struct phrase {
    char text[128];
};

/* "0.904 [0.895, 0.912]" */
struct phrase words_ratio(struct ratio ratio);
/* "+9.6% [+8.8, +10.5]" */
struct phrase words_percent(struct ratio ratio);
/* "p = 0.0020, r = -1.00" */
struct phrase words_rank_test(struct rank_test test);
/* "9.6% less", "14.4 times as much", or else the verdict. */
struct phrase words_change(struct ratio ratio);
/* To follow a name: " ~" for an estimate, " *" for any other mark, or "" if exact. */
const char *words_sign(const struct quality *quality);
/* The same in words, for a sentence, which gets quoted alone. */
const char *words_doubt(const struct quality *quality);

/* "45s", "3m 20s", "2h 05m" */
struct phrase words_duration(double seconds);
const char *words_verdict(enum ratio_verdict verdict);
bool words_shows_difference(struct ratio ratio);

/* "B uses 9.6% less energy than A, 95% CI [8.8, 10.5]". The caller frees it. */
char *words_sentence(const struct results *results, const struct column *column,
                     size_t configuration);

/* How the intervals were made and what the energy covers. The caller frees it. */
char *words_method(const struct results *results);

/* Whether leaving out outliers changes a configuration's figures or its comparison. */
bool words_outliers_matter(const struct results *results, size_t configuration);
