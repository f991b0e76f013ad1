#include "model/facts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/stored_json.h"
#include "base/text.h"

static const char *const repeating_keys[] = {FACT_ARGUMENT, FACT_FORMULA,       FACT_PROBLEM,
                                             FACT_TASKS,    FACT_SHORT_THREADS, PROPERTY_SERIES,
                                             PROPERTY_CALL};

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

void facts_add(struct facts *facts, struct texts **pool, const char *key, const char *value)
{
    if (value)
        *array_push(facts) = (struct fact){texts_keep(pool, key), texts_keep(pool, value)};
}

void facts_encode(struct json_writer *json, const char *key, const struct facts *facts)
{
    json_begin_object(json, key);
    array_for_each (fact, facts)
        json_write_text(json, fact->key, fact->value);
    json_end_object(json);
}

void facts_decode(struct json_object *object, struct facts *facts, struct texts **pool)
{
    const char *key;
    for (size_t i = 0; (key = stored_json_key_at(object, i)); i++)
        facts_add(facts, pool, key, stored_json_text(object, key));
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
