/* The input is a campaign file. A plan that it gives must be sound, and must survive storing. */
#include <stdint.h>
#include <stdlib.h>

#include "base/stored_json.h"
#include "campaign/plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct json_object *store(const struct plan *plan, bool indented)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = xopen_memstream(&text, &size);
    struct json_writer json =
        indented ? json_writer_indented(stream) : (struct json_writer){.stream = stream};
    json_begin_object(&json, NULL);
    plan_encode(&json, plan, SEED_AS_NUMBER);
    json_end_object(&json);
    fclose(stream);
    return stored_json_parse(text);
}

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

    CLEANUP(stored_json_free)
    struct json_object *line = store(&plan, false);
    CLEANUP(stored_json_free) struct json_object *indented = store(&plan, true);
    CLEANUP(plan_free) struct plan loaded = {0};
    if (plan_decode(indented, &loaded) || plan_grow_from(&plan, line, indented))
        abort();
    return 0;
}
