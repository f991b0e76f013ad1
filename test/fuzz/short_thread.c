/* The input is a short thread in a trace. What is read must be written and read back alike. */
#include <stdlib.h>
#include <string.h>

#include "base/stored_json.h"
#include "model/short_thread.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* NULL if it is malformed. */
static char *rewrite(const char *text)
{
    static const struct metric whole = {.type = TYPE_UINT64}, real = {.type = TYPE_DOUBLE};
    const struct metric *metrics[] = {&whole, &real};
    struct short_total totals[COUNT_OF(metrics)];
    struct short_thread thread = {.totals = totals};
    CLEANUP(stored_json_free) struct json_object *object = stored_json_parse(text);
    if (!short_thread_decode(object, &thread, metrics, COUNT_OF(metrics)))
        return NULL;
    char *written;
    size_t size;
    struct json_writer json = {.stream = xopen_memstream(&written, &size)};
    short_thread_encode(&json, &thread, metrics, COUNT_OF(metrics));
    fclose(json.stream);
    return written;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_FREE char *once = rewrite(text);
    AUTO_FREE char *twice = once ? rewrite(once) : NULL;
    if (once && (!twice || strcmp(once, twice) != 0))
        abort();
    return 0;
}
