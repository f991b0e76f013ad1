/* Caliper's attributes, as far as its annotation macros use them. */
#pragma once

#include "markers.h"

enum { CALI_ATTR_NESTED = 256 };

/* Begins the name of the attribute that numbers a loop's passes; the loop's name follows. */
#define CALI_ITERATION_PREFIX "iteration#"

/* NULL and 0 for an id that is not known. */
EXPORTED const char *cali_attribute_name(uint64_t attribute);
EXPORTED int cali_attribute_properties(uint64_t attribute);
