/* The report for programs. docs/reports.md lists its keys. */
#pragma once

#include <stdio.h>

#include "analysis/summary.h"
#include "base/json_writer.h"

void json_report(FILE *out, const struct summary *summary);
/* The same as a value within other JSON. */
void json_report_write(struct json_writer *json, const char *key, const struct summary *summary);
