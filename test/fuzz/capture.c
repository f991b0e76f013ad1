/* The input is a capture's definition on one line, and then a command's output. */
#include <stdlib.h>
#include <string.h>

#include "campaign/capture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *definition = xstrndup((const char *)data, size);
    *strchrnul(definition, '\n') = '\0';
    CLEANUP(captures_free) struct captures captures = {0};
    if (captures_parse(&captures, &(struct strings){.items = &definition, .count = 1}))
        return 0;
    FILE *output = must(fmemopen((void *)data, size, "r"));
    captures_scan(&captures, output);
    fclose(output);
    CLEANUP(entry_free) struct log_entry run = entry_new(ENTRY_RUN);
    captures_give(&captures, &run);
    if ((run.status == RUN_OK) != (run.values.count == 1))
        abort();
    return 0;
}
