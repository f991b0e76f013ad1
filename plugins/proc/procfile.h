/* Files of /proc that are read again and again. They stay open while descriptors are plentiful. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Zeroed, it is closed. */
struct procfile {
    bool open;
    int fd;
};

/* Until this is called, no file stays open. */
void procfile_allow_keeping(void);
void procfile_cleanup(void);

/* The whole text, valid until the next read; or NULL, with errno set. `file` may be NULL. */
const char *procfile_read(struct procfile *file, const char *path_format, ...)
    __attribute__((format(printf, 2, 3)));
/* Calls `visit` for each entry of a folder whose name is a number. */
void procfile_list(struct procfile *folder, void (*visit)(pid_t id, void *context), void *context,
                   const char *path_format, ...) __attribute__((format(printf, 4, 5)));
void procfile_close(struct procfile *file);

/* The number after `key`, which begins a line. */
bool procfile_find(const char *text, const char *key, uint64_t *value);
/* Reads up to `count` numbers between blanks, without their signs. Returns how many there were. */
int procfile_numbers(const char *text, uint64_t *numbers, int count);
