/* Campaign files. docs/campaigns.md lists their keys. */
#pragma once

#include "campaign/plan.h"

/* Fills a plan from plan_new. Sets *output, which the caller frees, if the file names a folder. */
int plan_file_read(const char *path, struct plan *plan, char **output);
int plan_file_parse(const char *bytes, size_t size, struct plan *plan, char **output);
