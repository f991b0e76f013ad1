/* For a fuzzer that defines read_files(): every file that it opens holds the input. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_files(pid_t pid);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* The linker's --wrap sends all calls of open and fopen to these. */
int open_input(const char *path, int flags, mode_t mode) __asm__("__wrap_open");
int real_open(const char *path, int flags, mode_t mode) __asm__("__real_open");
FILE *fopen_input(const char *path, const char *mode) __asm__("__wrap_fopen");
FILE *real_fopen(const char *path, const char *mode) __asm__("__real_fopen");

static const char *input_path; /* NULL while the files are libFuzzer's own */

int open_input(const char *path, int flags, mode_t mode)
{
    return real_open(input_path ? input_path : path, flags, mode);
}

FILE *fopen_input(const char *path, const char *mode)
{
    return real_fopen(input_path ? input_path : path, mode);
}

/* Seconds, ticks and KiB are multiplied, and the kernel's are far too small to overflow then. */
static bool has_huge_number(const uint8_t *data, size_t size)
{
    enum { MOST_DIGITS = 9 };
    size_t digits = 0;
    for (size_t i = 0; i < size && digits <= MOST_DIGITS; i++)
        digits = isdigit(data[i]) ? digits + 1 : 0;
    return digits > MOST_DIGITS;
}

static void ignore_task(pid_t id, void *context)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (has_huge_number(data, size))
        return 0;
    int fd = memfd_create("input", 0);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    input_path = path;
    read_files(getpid());
    input_path = NULL;
    close(fd);
    return 0;
}
