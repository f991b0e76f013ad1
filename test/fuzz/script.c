/* The input is a shell script. */
#include <stdint.h>
#include <stdlib.h>

#include "base/memory.h"
#include "campaign/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *script = xstrndup((const char *)data, size), *checked = NULL;
    if (script_with_checks(script, FAILURE_STOPS, &checked) == 0 && !checked)
        abort();
    return 0;
}
