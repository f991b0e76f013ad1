#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/memory.h"

struct texts {
    UT_hash_handle hh;
    char text[];
};

const char *texts_keep(struct texts **pool, const char *text)
{
    if (!text)
        return NULL;
    size_t length = strlen(text);
    struct texts *entry;
    HASH_FIND(hh, *pool, text, length, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry + length + 1);
        memcpy(entry->text, text, length + 1);
        HASH_ADD_KEYPTR(hh, *pool, entry->text, length, entry);
    }
    return entry->text;
}

const char *texts_take(struct texts **pool, char *text)
{
    const char *kept = texts_keep(pool, text);
    free(text);
    return kept;
}

const char *texts_format(struct texts **pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return texts_take(pool, text);
}

void texts_free(struct texts **pool)
{
    HASH_FREE(*pool, free);
}
