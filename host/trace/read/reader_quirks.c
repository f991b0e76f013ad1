/* The one place that knows metrics and tools by name, for traces that leave something unsaid. */
#include "trace/read/reader_internal.h"

#include "common/clock.h"

/* 0.2.0 had no `peak` in its notes, and OTF2 has no mode for Score-P's getrusage to use. */
bool quirks_is_peak(const struct trace *trace, const struct metric *metric, const char *source)
{
    if (metric->mode != MODE_ABSOLUTE)
        return false;
    if (!trace_is_ours(trace))
        return strcmp(metric->stored_name, "ru_maxrss") == 0;
    return strcmp(source, "proc") == 0 && (strcmp(metric->stored_name, "peak-rss") == 0 ||
                                           strcmp(metric->stored_name, "proc:peak-rss") == 0);
}

/*
 * OTF2 has ACCUMULATED_START count from the start of the measurement. Score-P's own sources and
 * lo2s's perf events do; a plugin may pass on a counter that has run since boot.
 */
bool quirks_counts_from_zero(const struct trace *trace, OTF2_MetricType type)
{
    return type == OTF2_METRIC_TYPE_PAPI || type == OTF2_METRIC_TYPE_RUSAGE ||
           text_starts_with(trace->creator, "lo2s");
}

/* Score-P calls every perf event a count, the kernel's two clocks included. */
bool quirks_counts_nanoseconds(const char *generator)
{
    return strstr(generator, "cpu-clock") || strstr(generator, "task-clock");
}

/* 0.2.0 had no fact `rapl.update_ns`. */
uint64_t quirks_update_ns(const char *source)
{
    return strcmp(source, "rapl") == 0 ? NS_PER_MS : 0;
}

static bool counts_for_the_kernel(const char *source)
{
    return strcmp(source, "perf") == 0 || strcmp(source, "proc") == 0;
}

/* On a node that forbids perf_event, proc gives the same counts under perf's names. */
bool quirks_sources_agree(const char *a, const char *b)
{
    return strcmp(a, b) == 0 || (counts_for_the_kernel(a) && counts_for_the_kernel(b));
}
