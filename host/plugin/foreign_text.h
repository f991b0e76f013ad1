#pragma once

#include <stdbool.h>

/*
 * Copies a metric's unit or description; NULL when out of memory. Some plugins leave those pointers
 * uninitialised, so unless `trusted`, what is unreadable or not text becomes `otherwise`.
 */
char *foreign_text_copy(const char *text, bool trusted, const char *otherwise);
