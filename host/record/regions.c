#include "record/regions.h"

#include <errno.h>
#include <stdlib.h>

#include "base/parse.h"
#include "common/fail.h"
#include "common/plugin.h"
#include "common/region_filter.h"
#include "record/agent.h"

int regions_set_depth(struct region_options *options, const char *text)
{
    uint64_t depth;
    int error = parse_count(text, 1, CALL_DEEPEST, &depth);
    if (error)
        return fail_context(error, "--region-depth");
    options->depth = (unsigned)depth;
    return 0;
}

int regions_add_patterns(struct strings *patterns, const char *list)
{
    size_t before = patterns->count;
    strings_split(patterns, list, ",");
    return patterns->count > before
               ? 0
               : fail(EINVAL, "a filter of regions is empty; give names or patterns, as 'io_*'");
}

void regions_free_options(struct region_options *options)
{
    strings_free(&options->included);
    strings_free(&options->excluded);
}

void regions_offer_counter(struct session *session, const struct plugin *plugin, const char *token,
                           const char *label)
{
    if (plugin->info.run_per == SCOREP_METRIC_PER_THREAD)
        agent_read_at_boundaries(session, plugin->name, plugin->path, token, label);
}

static void pass_on(struct session *session, const char *variable, const char *value)
{
    AUTO_FREE char *setting = xasprintf("%s=%s", variable, value);
    strings_add(&session->environment, setting);
}

static void pass_patterns(struct session *session, const char *variable,
                          const struct strings *patterns)
{
    if (!patterns->count)
        return;
    AUTO_FREE char *list = strings_join(patterns, ",");
    pass_on(session, variable, list);
}

int regions_prepare(struct session *session, const struct region_options *options)
{
    if (options->reads_counters && !session->options->command)
        return fail(EINVAL, "--region-counters needs a command");
    if (options->reads_counters && !session->inside.count)
        return fail(ENOTSUP, "--region-counters: none of the events can be read for one thread; "
                             "choose some of perf or PAPI, such as -e task-clock");
    if (options->reads_counters)
        pass_on(session, REGION_COUNTERS_VARIABLE, "1");
    if (options->depth) {
        AUTO_FREE char *depth = xasprintf("%u", options->depth);
        pass_on(session, REGION_DEPTH_VARIABLE, depth);
    }
    pass_patterns(session, REGION_INCLUDE_VARIABLE, &options->included);
    pass_patterns(session, REGION_EXCLUDE_VARIABLE, &options->excluded);
    return 0;
}
