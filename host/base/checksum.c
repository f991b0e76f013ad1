#include "base/checksum.h"

#include <string.h>

uint64_t checksum_add(uint64_t sum, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001B3);
    return sum;
}

uint64_t checksum_of_text(const char *text)
{
    return checksum_add(CHECKSUM_OF_NOTHING, text, strlen(text));
}
