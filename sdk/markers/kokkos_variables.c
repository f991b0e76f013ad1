/*
 * The recorder names our Kokkos tool in the old variable and the new, and Kokkos aborts if they
 * differ. So where a script has since put its own tool into one, the other must go. Preloaded.
 */
#include <stdlib.h>
#include <string.h>

#include "common/marker_variables.h"

__attribute__((constructor)) static void yield_to_another_tool(void)
{
    const char *ours = getenv(MARKERS_KOKKOS_VARIABLE);
    const char *old = getenv(KOKKOS_OLD_VARIABLE), *new = getenv(KOKKOS_VARIABLE);
    if (!ours || !old || !new || strcmp(old, new) == 0)
        return;
    if (strcmp(old, ours) == 0)
        unsetenv(KOKKOS_OLD_VARIABLE);
    else if (strcmp(new, ours) == 0)
        unsetenv(KOKKOS_VARIABLE);
}
