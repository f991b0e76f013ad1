/* The input is a time or a count. What is taken must read the same when written plainly. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/quantity.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    uint64_t value, again;
    if (parse_duration(text, &value) == 0) {
        AUTO_FREE char *plain = xasprintf("%" PRIu64 "ns", value);
        /* A time passes through a double, which has 53 bits. */
        if (parse_duration(plain, &again) || llabs((int64_t)(again - value)) > (int64_t)value >> 52)
            abort();
    }
    if (parse_count(text, 1, 1000, &value) == 0 && (value < 1 || value > 1000))
        abort();
    return 0;
}
