/* stored_json_parse on any text. What it accepts must read back the same once it is written. */
#include <stdlib.h>
#include <string.h>

#include "base/stored_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *rewrite(const char *text)
{
    CLEANUP(stored_json_free) struct json_object *object = stored_json_parse(text);
    for (size_t i = 0; i < stored_json_length(object); i++)
        stored_json_count(object, stored_json_key_at(object, i));
    char *copy;
    size_t size;
    struct json_writer json = {.stream = xopen_memstream(&copy, &size)};
    stored_json_write(&json, NULL, object);
    fclose(json.stream);
    return copy;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
    AUTO_FREE char *once = rewrite(text);
    AUTO_FREE char *twice = rewrite(once);
    if (strcmp(once, twice) != 0)
        abort();
    return 0;
}
