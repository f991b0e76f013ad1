#include <errno.h>

#include "base/files.h"
#include "common/fail.h"
#include "common/region_filter.h"
#include "record/session.h"

static void pass_patterns(struct session *session, const char *variable,
                          const struct strings *patterns)
{
    AUTO_FREE char *list = strings_join(patterns, ",");
    if (patterns->count)
        session_setenv(session, "%s=%s", variable, list);
}

int regions_prepare(struct session *session)
{
    const struct region_options *options = &session->options->regions;
    if (options->reads_counters && !session->options->command)
        return fail(EINVAL, "--region-counters needs a command");
    if (options->reads_counters && !session->inside.count)
        return fail(ENOTSUP, "--region-counters: none of the events can be read for one thread; "
                             "choose some of perf or PAPI, such as -e task-clock");
    if (options->reads_counters)
        session_setenv(session, REGION_COUNTERS_VARIABLE "=1");
    if (options->depth)
        session_setenv(session, REGION_DEPTH_VARIABLE "=%u", (unsigned)options->depth);
    /* For the Python package, which pip may have installed anywhere. */
    AUTO_FREE char *library = files_installed(METRIHOST_LIBDIR "/libmetrihost.so.1");
    session_setenv(session, "METRIHOST_LIBRARY=%s", library);
    pass_patterns(session, REGION_INCLUDE_VARIABLE, &options->included);
    pass_patterns(session, REGION_EXCLUDE_VARIABLE, &options->excluded);
    return 0;
}
