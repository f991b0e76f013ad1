/* The input is one token of -e. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <metrihost/helpers.h>

#include "../../plugins/perf/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *token = strndup((const char *)data, size);
    struct events events = {0};
    enum lookup result = names_parse(&events, token);
    if ((result == LOOKUP_FOUND) != (events.count > 0) ||
        (result == LOOKUP_FAILED) != (metrihost_explain() != NULL))
        abort();
    for (size_t i = 0; i < events.count; i++)
        if (!events.items[i].name[0] || events.items[i].encoding_count == 0)
            abort();
    events_truncate(&events, 0);
    free(token);
    return 0;
}
