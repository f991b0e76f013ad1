/* PAPI's high-level regions, which count here even where PAPI itself has no counters. */
#include "markers.h"

EXPORTED int PAPI_hl_region_begin(const char *name)
{
    int result = CALL_REAL(PAPI_hl_region_begin, 0, name);
    marker_begin_named(name, CALL_REGION);
    return result;
}

EXPORTED int PAPI_hl_region_end(const char *name)
{
    marker_end_named(name);
    return CALL_REAL(PAPI_hl_region_end, 0, name);
}
