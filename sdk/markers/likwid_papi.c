/* LIKWID's marker API and PAPI's high-level regions, in C and Fortran. */
#include "markers.h"

/* The Fortran wrappers call the C functions: ours, unless the library has -Bsymbolic. */
static __thread bool is_in_fortran __attribute__((tls_model("initial-exec")));

EXPORTED int likwid_markerStartRegion(const char *name)
{
    int result = CALL_REAL(likwid_markerStartRegion, 0, name);
    if (!is_in_fortran)
        marker_begin_named(name, CALL_REGION);
    return result;
}

EXPORTED int likwid_markerStopRegion(const char *name)
{
    if (!is_in_fortran)
        marker_end_named(name);
    return CALL_REAL(likwid_markerStopRegion, 0, name);
}

EXPORTED void likwid_markerstartregion_(const char *name, int length)
{
    is_in_fortran = true;
    CALL_REAL(likwid_markerstartregion_, NOTHING, name, length);
    is_in_fortran = false;
    marker_begin_fortran(name, (size_t)length);
}

EXPORTED void likwid_markerstopregion_(const char *name, int length)
{
    marker_end_fortran(name, (size_t)length);
    is_in_fortran = true;
    CALL_REAL(likwid_markerstopregion_, NOTHING, name, length);
    is_in_fortran = false;
}

/* These count even where PAPI has no counters. */
EXPORTED int PAPI_hl_region_begin(const char *name)
{
    int result = CALL_REAL(PAPI_hl_region_begin, 0, name);
    if (!is_in_fortran)
        marker_begin_named(name, CALL_REGION);
    return result;
}

EXPORTED int PAPI_hl_region_end(const char *name)
{
    if (!is_in_fortran)
        marker_end_named(name);
    return CALL_REAL(PAPI_hl_region_end, 0, name);
}

EXPORTED void papif_hl_region_begin_(const char *name, int *result, int length)
{
    is_in_fortran = true;
    CALL_REAL(papif_hl_region_begin_, NOTHING, name, result, length);
    is_in_fortran = false;
    marker_begin_fortran(name, (size_t)length);
}

EXPORTED void papif_hl_region_end_(const char *name, int *result, int length)
{
    marker_end_fortran(name, (size_t)length);
    is_in_fortran = true;
    CALL_REAL(papif_hl_region_end_, NOTHING, name, result, length);
    is_in_fortran = false;
}
