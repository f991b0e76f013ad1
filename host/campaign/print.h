/* A campaign's results and its plan, in each format. Those that list runs read the log again. */
#pragma once

#include <stdio.h>

#include "campaign/results.h"

int campaign_write_text(FILE *out, const struct results *results);
int campaign_write_json(FILE *out, const struct results *results);
int campaign_write_csv(FILE *out, const struct results *results);
int campaign_write_markdown(FILE *out, const struct results *results);
int campaign_write_latex(FILE *out, const struct results *results);

/* What would run, for people. */
void campaign_write_plan(FILE *out, const struct plan *plan, const char *folder);
