#include "model/scope.h"

#include <scorep/SCOREP_MetricTypes.h>
#include <string.h>

#include "common/records.h"

static const struct {
    const char *name;
    uint32_t run_per;
} scopes[] = {
    [SCOPE_THREAD] = {"thread", SCOREP_METRIC_PER_THREAD},
    [SCOPE_PROCESS] = {"process", SCOREP_METRIC_PER_PROCESS},
    [SCOPE_RUN] = {"run", RECORD_PER_RUN},
    [SCOPE_HOST] = {"host", SCOREP_METRIC_PER_HOST},
    [SCOPE_ONCE] = {"once", SCOREP_METRIC_ONCE},
};

const char *scope_name(enum scope scope)
{
    return scopes[scope].name;
}

bool scope_from_name(const char *name, enum scope *scope)
{
    for (*scope = SCOPE_THREAD; name && *scope <= SCOPE_ONCE; ++*scope)
        if (strcmp(name, scopes[*scope].name) == 0)
            return true;
    return false;
}

enum scope scope_decode(uint32_t run_per)
{
    enum scope scope = SCOPE_THREAD;
    while (scope < SCOPE_ONCE && scopes[scope].run_per != run_per)
        scope++;
    return scope;
}
