#include "model/facts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static const char *const repeating_keys[] = {FACT_ARGUMENT, FACT_FORMULA,    FACT_PROBLEM,
                                             FACT_TASKS,    PROPERTY_SERIES, PROPERTY_CALL};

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

bool property_repeats(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(repeating_keys); i++)
        if (strcmp(key, repeating_keys[i]) == 0)
            return true;
    return false;
}

const char *property_key(const char *name)
{
    if (!text_starts_with(name, PROPERTY_PREFIX))
        return NULL;
    const char *key = name + strlen(PROPERTY_PREFIX);
    for (size_t i = 0; i < COUNT_OF(repeating_keys); i++)
        if (text_starts_with(key, repeating_keys[i]) && key[strlen(repeating_keys[i])] == '#')
            return repeating_keys[i];
    return key;
}
