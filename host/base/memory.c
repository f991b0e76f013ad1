#include "base/memory.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void out_of_memory(void)
{
    static const char message[] = "metrihost: out of memory\n";
    /* A second thread would skip the handler in progress, and end the process under it. */
    static _Atomic long first_thread;
    long self = syscall(SYS_gettid), first = 0;
    atomic_compare_exchange_strong(&first_thread, &first, self);
    while (first && first != self)
        pause();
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

struct memstream {
    char **text;
    size_t *size;
    size_t capacity, own_size;
};

static ssize_t write_memstream(void *cookie, const char *bytes, size_t count)
{
    struct memstream *stream = cookie;
    size_t size = *stream->size + count;
    if (size >= stream->capacity) {
        stream->capacity = 2 * size + 1;
        *stream->text = xreallocarray(*stream->text, stream->capacity, 1);
    }
    memcpy(*stream->text + *stream->size, bytes, count);
    (*stream->text)[size] = '\0';
    *stream->size = size;
    return (ssize_t)count;
}

static int close_memstream(void *cookie)
{
    free(cookie);
    return 0;
}

FILE *xopen_memstream(char **text, size_t *size)
{
    struct memstream *stream = xcalloc(1, sizeof *stream);
    *stream = (struct memstream){.text = text, .size = size ? size : &stream->own_size};
    *text = xstrdup("");
    *stream->size = 0;
    cookie_io_functions_t methods = {.write = write_memstream, .close = close_memstream};
    return must(fopencookie(stream, "w", methods));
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

int doubles_compare(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static int heavier_first(const void *left, const void *right, void *context)
{
    const double *weights = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return weights[a] != weights[b] ? COMPARE(weights[b], weights[a]) : COMPARE(a, b);
}

size_t *order_by_weight(const double *weights, size_t count)
{
    size_t *order = xcalloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, heavier_first, (void *)weights);
    return order;
}
