/* The text files of /proc, sysfs and cgroups. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The text up to any NUL, or "" if it cannot be read. The caller frees it. */
char *kernel_file_read(const char *path_format, ...) __attribute__((format(printf, 1, 2)));

/* What follows `key` at the start of a line, or NULL. */
const char *kernel_file_find(const char *text, const char *key);
/* The number there, after any blanks. With "" as the key, that with which the text begins. */
bool kernel_file_number(const char *text, const char *key, uint64_t *number);
