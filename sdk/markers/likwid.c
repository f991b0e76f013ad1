/* LIKWID's marker API. Its Fortran module calls these too. */
#include "markers.h"

EXPORTED int likwid_markerStartRegion(const char *name)
{
    int result = CALL_REAL(likwid_markerStartRegion, 0, name);
    marker_begin_named(name, CALL_REGION);
    return result;
}

EXPORTED int likwid_markerStopRegion(const char *name)
{
    marker_end_named(name);
    return CALL_REAL(likwid_markerStopRegion, 0, name);
}
