/* json_parse on any text. What it accepts, it reads as json-c does once json-c has written it. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
    struct json_object *value = json_parse(text);
    struct json_object *ours = json_parse(json_line(value));
    struct json_object *theirs = json_tokener_parse(json_line(value));
    if (strcmp(json_line(ours), json_line(value)) != 0 ||
        (theirs && strcmp(json_line(theirs), json_line(value)) != 0))
        abort();
    json_object_put(value);
    json_object_put(ours);
    json_object_put(theirs);
    return 0;
}
