/* The input is a message. Whatever comes before a path as a word of its own, the path must go. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "selftest/selftest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_FREE char *alone = text_anonymous(text);
    AUTO_FREE char *message = xasprintf("%s /home/private", text);
    AUTO_FREE char *anonymous = text_anonymous(message);
    if (strstr(anonymous, "private") && !strstr(text, "private"))
        abort();
    return 0;
}
