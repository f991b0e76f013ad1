/* The rest of what Caliper's C macros need to link without Caliper. */
#include "../caliper.h"

#include <stdio.h>

#include "../../region/names.h"

/* Every other attribute is a loop's iteration, and its id is the handle of its name. */
enum { LOOP_ATTRIBUTE = 1 };

EXPORTED uint64_t cali_loop_attr_id = LOOP_ATTRIBUTE;

EXPORTED uint64_t cali_make_loop_iteration_attribute(const char *loop)
{
    char name[CALL_LONGEST_NAME + 1];
    snprintf(name, sizeof name, CALI_ITERATION_PREFIX "%s", marker_name(loop));
    return (uintptr_t)metrihost_handle_for(name);
}

const char *cali_attribute_name(uint64_t attribute)
{
    if (attribute == LOOP_ATTRIBUTE)
        return "loop";
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Caliper's type for it
    metrihost_handle name = (metrihost_handle)(uintptr_t)attribute;
    return name ? name->text : NULL;
}

int cali_attribute_properties(uint64_t attribute)
{
    return attribute == LOOP_ATTRIBUTE ? CALI_ATTR_NESTED : 0;
}

void *real_find(const char *name)
{
    if (strcmp(name, "cali_attribute_name") == 0)
        return cali_attribute_name;
    if (strcmp(name, "cali_attribute_properties") == 0)
        return cali_attribute_properties;
    return NULL;
}

/* What Caliper would set up or write, metrihost has done or will report. */

EXPORTED void cali_init(void)
{
}

EXPORTED int cali_is_initialized(void)
{
    return 1;
}

EXPORTED void cali_config_set(const char *key, const char *value)
{
}

EXPORTED void cali_config_preset(const char *key, const char *value)
{
}

EXPORTED void cali_flush(int options)
{
}
