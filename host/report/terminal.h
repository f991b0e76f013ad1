/* The report for people, and what any output to a terminal needs. */
#pragma once

#include <stdio.h>

#include "analysis/summary.h"

/* What summary_options.buckets should be, for the sparklines. */
enum { TERMINAL_BUCKETS = 240 };

enum terminal_detail {
    TERMINAL_BRIEF, /* after a run */
    TERMINAL_FULL,  /* of `report` */
};

/* Takes the width, colour and character set from `out` and the environment. */
void terminal_report(FILE *out, const struct summary *summary, enum terminal_detail detail);
