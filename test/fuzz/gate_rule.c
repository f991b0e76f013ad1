/* The input is a rule of --fail-if. No rule may trip on a figure that stayed the same. */
#include <stdint.h>
#include <stdlib.h>

#include "campaign/gate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    CLEANUP(gate_free) struct gate gate = {0};
    if (gate_add_rule(&gate, text))
        return 0;
    gate_judge(&gate, &(struct gate_case){.name = gate.rules.items->name,
                                          .subject = "",
                                          .before = 1,
                                          .after = 1,
                                          .ratio = {.value = 1}});
    if (gate.trips.count || !*gate.rules.items->name)
        abort();
    return 0;
}
