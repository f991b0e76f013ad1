/* The input's first line is a definition, and any further lines are names of metrics. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
#include "model/formula.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *definition = xstrndup((const char *)data, size);
    CLEANUP(strings_free) struct strings metrics = {0};
    strings_split(&metrics, "a b a/b c:u page-faults package-0 package-0/dram", " ");
    char *names = strchrnul(definition, '\n');
    strings_split(&metrics, names, "\n");
    *names = '\0';

    CLEANUP(formula_free) struct formula formula;
    if (formula_parse(&formula, definition, &metrics)) {
        if (!strchr(fail_message(), '^'))
            abort();
        return 0;
    }

    AUTO_FREE double *values = xcalloc(metrics.count, sizeof *values);
    for (size_t i = 0; i < metrics.count; i++)
        values[i] = (double)i;
    if (isinf(formula_evaluate(&formula, values, 2)))
        abort();
    array_for_each (input, &formula.inputs) {
        values[*input] = NAN;
        if (!isnan(formula_evaluate(&formula, values, 2)))
            abort();
        values[*input] = 1;
    }
    return 0;
}
