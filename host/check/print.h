/* What `metrihost check` prints. */
#pragma once

#include <stdio.h>

#include "check/check.h"

void verdict_print(FILE *out, const struct verdict *verdict);
void verdict_print_json(FILE *out, const struct verdict *verdict);
