/* The report for programs. docs/reports.md lists its keys. */
#pragma once

#include <stdio.h>

#include "analysis/summary.h"

void json_report(FILE *out, const struct summary *summary);
