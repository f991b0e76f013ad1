/* Checks an archive's files, and tells one that is damaged from one that cannot be read. */
#pragma once

#include <stdint.h>

/* These set a message with the cause and the remedy, and return a negative errno. */
int reader_damaged(const char *anchor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int reader_cannot_read(const char *path, int code);
/* After libotf2 failed on `path`: the system's error since otf2_error_reset, or else damage. */
int reader_library_failed(const char *anchor, const char *path, const char *damage);

/* Gives the size of an OTF2 file. Fails if it lacks its end, and with -ENOENT if it is missing. */
int reader_check_file(const char *anchor, const char *path, uint64_t *size);
