/* What the reports say of call stacks. docs/stacks.md explains it. */
#pragma once

#include "report/sheet.h"

/* terminal_functions.c */
void sheet_functions(struct sheet *sheet);
/* json_functions.c: the members `stacks` and `functions`. */
void json_functions(struct json_writer *json, const struct summary *summary);
