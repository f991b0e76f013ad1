#include "record/variable.h"

#include <ctype.h>

#include "base/memory.h"

char *plugin_variable(const char *name)
{
    char *variable = xasprintf("SCOREP_METRIC_%s", name);
    for (char *c = variable; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return variable;
}
