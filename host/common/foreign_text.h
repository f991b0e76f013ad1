/* A metric's unit and description. Some plugins leave those pointers uninitialised. */
#pragma once

#include <stdbool.h>

/* Whether it points to readable memory, and that holds text. */
bool foreign_text_is_sound(const char *text);

/* A copy of `text`, or of `otherwise` if it is NULL or not sound. NULL when out of memory. */
char *foreign_text_copy(const char *text, const char *otherwise);
