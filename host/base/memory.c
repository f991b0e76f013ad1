#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void out_of_memory(void)
{
    static const char message[] = "metrihost: out of memory\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    quick_exit(125);
}

void *must(void *pointer)
{
    if (!pointer)
        out_of_memory();
    return pointer;
}

void *xcalloc(size_t count, size_t size)
{
    return must(calloc(count ? count : 1, size));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return must(reallocarray(items, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return must(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return must(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void *array_grow(void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0)
        items = xreallocarray(items, count * 2, size);
    memset((char *)items + count * size, 0, size);
    return items;
}

void free_indirect(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}
