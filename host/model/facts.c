#include "model/facts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *facts_text(const struct facts *facts, const char *key)
{
    for (size_t i = 0; i < facts->count; i++)
        if (strcmp(facts->items[i].key, key) == 0)
            return facts->items[i].value;
    return NULL;
}

int64_t facts_number(const struct facts *facts, const char *key, int64_t otherwise)
{
    const char *text = facts_text(facts, key);
    if (!text)
        return otherwise;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    return errno || end == text || *end ? otherwise : number;
}
