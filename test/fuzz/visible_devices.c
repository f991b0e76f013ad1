/* The input is the value of CUDA_VISIBLE_DEVICES. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../../plugins/sensors/sensors.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { GPUS = 3 };
    struct gpu_list list = {GPUS, {{"GPU-a0", 0}, {"GPU-a1", 1}, {"", 2}}};
    char *text = strndup((const char *)data, size);
    visible_filter(&list, text, NULL);
    free(text);
    size_t distinct = 0;
    for (unsigned key = 0; key < GPUS; key++)
        distinct += visible_has(&list, key);
    if (distinct != list.count)
        abort();
    return 0;
}
