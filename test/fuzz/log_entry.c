/* The input is a line of a campaign's log. What is read must be written so that it can be read. */
#include <stdlib.h>

#include "campaign/entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *line = xstrndup((const char *)data, size), *written = NULL;
    CLEANUP(entry_free) struct log_entry entry = {0}, again = {0};
    if (!entry_decode(line, &entry) || entry.kind == ENTRY_OTHER)
        return 0;
    struct json_writer json = {.stream = xopen_memstream(&written, &size)};
    entry_encode(&json, &entry);
    fclose(json.stream);
    if (!entry_decode(written, &again) || again.kind != entry.kind ||
        (entry.kind == ENTRY_RUN && again.status != entry.status))
        abort();
    return 0;
}
