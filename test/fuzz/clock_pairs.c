/* The input is the value of a fact such as clock.tsc. */
#include <stdlib.h>

#include "base/memory.h"
#include "model/clock_pairs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    CLEANUP(clock_pairs_free) struct clock_pairs pairs = {0};
    if (!clock_pairs_decode(text, &pairs))
        return 0;
    AUTO_FREE char *again = clock_pairs_encode(&pairs);
    CLEANUP(clock_pairs_free) struct clock_pairs same = {0};
    if (!clock_pairs_decode(again, &same) || same.count != pairs.count ||
        !(clock_pairs_rate(&pairs) > 0) || !(clock_pairs_error(&pairs) >= 0) ||
        clock_pairs_convert(&pairs, pairs.items[0].from) != pairs.items[0].to)
        abort();
    clock_pairs_convert(&pairs, UINT64_MAX);
    return 0;
}
