#include "record/kernel_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

char *kernel_file_read(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "re");
    if (!file)
        return xstrdup("");
    AUTO_FREE char *text = NULL;
    ssize_t length = getdelim(&text, &(size_t){0}, '\0', file);
    fclose(file);
    return xstrdup(length > 0 ? text : "");
}

const char *kernel_file_find(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key)); at++)
        if (at == text || at[-1] == '\n')
            return at + strlen(key);
    return NULL;
}

bool kernel_file_number(const char *text, const char *key, uint64_t *number)
{
    const char *value = kernel_file_find(text, key);
    if (!value || !isdigit((unsigned char)value[strspn(value, " \t")]))
        return false;
    *number = strtoull(value, NULL, 10);
    return true;
}
