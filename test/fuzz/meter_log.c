/* The input is a meter's log. What is taken must be in time order. */
#include <stdlib.h>

#include "import/meter_log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    struct log_options options = {.start_ns = size % 8 == 0};
    meter_spec_parse(&options.spec, "wall:W", 6);
    CLEANUP(meter_log_free) struct meter_log log = {0};
    if (meter_log_parse(text, &options, &log) == 0)
        for (size_t i = 1; i < log.readings.count; i++)
            if (log.readings.items[i].time < log.readings.items[i - 1].time)
                abort();
    return 0;
}
