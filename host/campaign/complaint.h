/* What a failed command's standard error says of the cause. */
#pragma once

#include <stdbool.h>

/*
 * The last lines of the file that say something, on one line; "" if none. A heading is a line that
 * indented ones follow. The caller frees the result.
 */
char *complaint_read(int fd, bool with_headings);
