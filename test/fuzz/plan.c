/* The input is a campaign file. A plan that it gives must be sound, and must survive storing. */
#include <stdint.h>
#include <stdlib.h>

#include "campaign/plan_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(plan_free) struct plan plan = plan_new();
    AUTO_FREE char *output = NULL;
    if (plan_file_parse((const char *)data, size, &plan, &output))
        return 0;
    array_for_each (configuration, &plan.configurations) {
        size_t baseline = configuration->baseline;
        if (!configuration->words.count || plan.configurations.items[baseline].baseline != baseline)
            abort();
    }

    AUTO_JSON json_object *json = plan_to_json(&plan);
    AUTO_JSON json_object *stored = json_tokener_parse(json_line(json));
    CLEANUP(plan_free) struct plan loaded = {0};
    if (plan_from_json(stored, &loaded) || plan_difference(stored, json))
        abort();
    return 0;
}
