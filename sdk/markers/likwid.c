/* LIKWID's marker API, in C and Fortran. */
#include "markers.h"

/* The Fortran wrappers call the C functions: ours, unless the library was linked with -Bsymbolic.
 */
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
