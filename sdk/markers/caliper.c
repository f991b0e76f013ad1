/* Caliper's annotation calls in C. */
#include "caliper.h"

#include <inttypes.h>
#include <stdio.h>

EXPORTED void cali_begin_region(const char *name)
{
    CALL_REAL(cali_begin_region, NOTHING, name);
    marker_begin_named(name, CALL_REGION);
}

EXPORTED void cali_end_region(const char *name)
{
    marker_end_named(name);
    CALL_REAL(cali_end_region, NOTHING, name);
}

EXPORTED void cali_begin_phase(const char *name)
{
    CALL_REAL(cali_begin_phase, NOTHING, name);
    marker_begin_named(name, CALL_PHASE);
}

EXPORTED void cali_end_phase(const char *name)
{
    marker_end_named(name);
    CALL_REAL(cali_end_phase, NOTHING, name);
}

EXPORTED void cali_begin_comm_region(const char *name)
{
    CALL_REAL(cali_begin_comm_region, NOTHING, name);
    marker_begin_named(name, CALL_REGION);
}

EXPORTED void cali_end_comm_region(const char *name)
{
    marker_end_named(name);
    CALL_REAL(cali_end_comm_region, NOTHING, name);
}

EXPORTED void cali_begin_byname(const char *name)
{
    CALL_REAL(cali_begin_byname, NOTHING, name);
    marker_begin(marker_tag(TOOL_CALIPER, ~(uintptr_t)metrihost_handle_for(name)), name);
}

/* It also ends what cali_begin_int_byname and its like began, which are no regions. */
EXPORTED void cali_end_byname(const char *name)
{
    metrihost_adapter_end(marker_tag(TOOL_CALIPER, ~(uintptr_t)metrihost_handle_for(name)));
    CALL_REAL(cali_end_byname, NOTHING, name);
}

/* A value of a nested attribute, such as `loop`, names a region. */
EXPORTED void cali_begin_string(uint64_t attribute, const char *value)
{
    CALL_REAL(cali_begin_string, NOTHING, attribute, value);
    if (CALL_REAL(cali_attribute_properties, 0, attribute) & CALI_ATTR_NESTED)
        marker_begin(marker_tag(TOOL_CALIPER, attribute), value);
}

EXPORTED void cali_begin_int(uint64_t attribute, int value)
{
    CALL_REAL(cali_begin_int, NOTHING, attribute, value);
    const char *name = CALL_REAL(cali_attribute_name, NULL, attribute);
    if (name && strncmp(name, CALI_ITERATION_PREFIX, strlen(CALI_ITERATION_PREFIX)) == 0)
        metrihost_adapter_begin(marker_tag(TOOL_CALIPER, attribute), name, strlen(name), CALL_LOOP,
                                &(int64_t){value});
}

EXPORTED void cali_end(uint64_t attribute)
{
    metrihost_adapter_end(marker_tag(TOOL_CALIPER, attribute));
    CALL_REAL(cali_end, NOTHING, attribute);
}

EXPORTED void cali_set_int_byname(const char *key, int value)
{
    CALL_REAL(cali_set_int_byname, NOTHING, key, value);
    metrihost_set_int(key, value);
}

EXPORTED void cali_set_double_byname(const char *key, double value)
{
    CALL_REAL(cali_set_double_byname, NOTHING, key, value);
    metrihost_set_double(key, value);
}

EXPORTED void cali_set_string_byname(const char *key, const char *value)
{
    CALL_REAL(cali_set_string_byname, NOTHING, key, value);
    metrihost_set_string(key, value);
}

EXPORTED void cali_set_global_string_byname(const char *key, const char *value)
{
    CALL_REAL(cali_set_global_string_byname, NOTHING, key, value);
    metrihost_metadata(key, value);
}

EXPORTED void cali_set_global_int_byname(const char *key, int value)
{
    CALL_REAL(cali_set_global_int_byname, NOTHING, key, value);
    char text[32];
    snprintf(text, sizeof text, "%d", value);
    metrihost_metadata(key, text);
}

EXPORTED void cali_set_global_uint_byname(const char *key, uint64_t value)
{
    CALL_REAL(cali_set_global_uint_byname, NOTHING, key, value);
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, value);
    metrihost_metadata(key, text);
}

EXPORTED void cali_set_global_double_byname(const char *key, double value)
{
    CALL_REAL(cali_set_global_double_byname, NOTHING, key, value);
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    metrihost_metadata(key, text);
}
