/* json-c values as reports need them. NULL is JSON's null. */
#pragma once

#include <stdio.h>

#include "base/json.h"

/* With the fewest digits that read back the same; null unless it is finite. */
struct json_object *json_number(double value);
struct json_object *json_whole(__int128 value);
/* Null if it is negative, which stands for unknown. */
struct json_object *json_known(int64_t value);

/* Indented, with every control character escaped, and a newline. */
void json_print(FILE *out, struct json_object *value);
