#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#define BLANKS " \t\r\n"

enum { NUMBER_SIZE = 64 };

int metrihost_pread_text(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    if (length < 0)
        return -errno;
    if (length > 0 && text[length - 1] == '\n')
        length--;
    text[length] = '\0';
    return 0;
}

static int parse_u64(const char *text, uint64_t *value)
{
    text += strspn(text, BLANKS);
    if (!isdigit((unsigned char)text[0]))
        return -EINVAL;
    char *end;
    errno = 0;
    uint64_t parsed = strtoull(text, &end, 10);
    if (errno || end[strspn(end, BLANKS)])
        return -EINVAL;
    *value = parsed;
    return 0;
}

int metrihost_pread_u64(int fd, uint64_t *value)
{
    char text[NUMBER_SIZE] = "";
    int error = metrihost_pread_text(fd, text, sizeof text);
    return error ? error : parse_u64(text, value);
}

__attribute__((format(printf, 3, 0))) static int read_text(char *text, size_t size,
                                                           const char *format, va_list arguments)
{
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, format, arguments) >= (int)sizeof path)
        return -ENAMETOOLONG;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int error = metrihost_pread_text(fd, text, size);
    close(fd);
    return error;
}

int metrihost_read_text(char *text, size_t size, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int error = read_text(text, size, path_format, arguments);
    va_end(arguments);
    return error;
}

int metrihost_read_u64(uint64_t *value, const char *path_format, ...)
{
    char text[NUMBER_SIZE] = "";
    va_list arguments;
    va_start(arguments, path_format);
    int error = read_text(text, sizeof text, path_format, arguments);
    va_end(arguments);
    return error ? error : parse_u64(text, value);
}
