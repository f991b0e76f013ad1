/* The one place that knows metrics and tools by name, for traces that leave something unsaid. */
#include "trace/read/reader_internal.h"

/* 0.2.0 had no `peak` in its notes, and OTF2 has no mode for Score-P's getrusage to use. */
bool quirks_is_peak(const struct trace *trace, const struct trace_metric *metric,
                    const char *source)
{
    if (metric->mode != TRACE_ABSOLUTE)
        return false;
    if (!trace_is_ours(trace))
        return strcmp(metric->name, "ru_maxrss") == 0;
    return strcmp(source, "proc") == 0 &&
           (strcmp(metric->name, "peak-rss") == 0 || strcmp(metric->name, "proc:peak-rss") == 0);
}
