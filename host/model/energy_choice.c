#include "model/energy_choice.h"

#include <fnmatch.h>

#include "../plugins/meter/spec.h"
#include "base/memory.h"

bool energy_choice_names(const char *name, const char *metric)
{
    AUTO_FREE char *joules = xasprintf("%s" METER_ENERGY_SUFFIX, name);
    return fnmatch(name, metric, FNM_PATHNAME) == 0 || fnmatch(joules, metric, FNM_PATHNAME) == 0;
}
