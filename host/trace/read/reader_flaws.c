/*
 * What breaks OTF2's rules, yet can be read past. Other tools write such traces, and otf2-print
 * reads them. We write none, so in one of ours the same is damage.
 */
#include "trace/read/reader_internal.h"

#include <stdarg.h>
#include <sys/param.h>

/* One warning stands for all flaws that are handled alike. */
void reader_warn(struct trace *trace, const char *handling, const char *format, ...)
{
    struct strings *handlings = &trace->reader->handlings;
    if (strings_contain(handlings, handling))
        return;
    strings_add(handlings, handling);
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *flaw = xvasprintf(format, arguments);
    va_end(arguments);
    strings_format(&trace->warnings, "%s; %s", flaw, handling);
}

int reader_flaw(struct trace *trace, const char *handling, const char *format, ...)
{
    if (strings_contain(&trace->reader->handlings, handling))
        return 0;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *flaw = xvasprintf(format, arguments);
    va_end(arguments);
    if (trace_is_ours(trace))
        return trace->reader->damage = reader_damaged(trace->path, "%s", flaw);
    reader_warn(trace, handling, "%s", flaw);
    return 0;
}

struct extent {
    uint64_t first, last;
};

static int widen(struct extent *extent, uint64_t time)
{
    extent->first = MIN(extent->first, time);
    extent->last = MAX(extent->last, time);
    return 0;
}

static int on_sample(void *extent, const struct trace_sample *sample)
{
    return widen(extent, sample->time);
}

static int on_boundary(void *extent, const struct trace_boundary *boundary)
{
    return widen(extent, boundary->time);
}

static int on_stack(void *extent, const struct trace_stack *stack)
{
    return widen(extent, stack->time);
}

/* EZTrace states the span of rank 0 alone. The true one costs a pass, so it takes a flaw. */
int reader_mend_span(struct trace *trace)
{
    bool is_stated = trace->end > trace->start;
    trace->reader->trusts_span = !trace_is_ours(trace) && is_stated && trace->warnings.count == 0;
    if (trace_is_ours(trace) || trace->reader->trusts_span)
        return 0;
    struct extent extent = {.first = UINT64_MAX};
    int error = trace_read(trace, &(struct trace_visitor){.context = &extent,
                                                          .sample = on_sample,
                                                          .enter = on_boundary,
                                                          .leave = on_boundary,
                                                          .stack = on_stack});
    if (error || extent.first > extent.last)
        return error;
    if (is_stated) {
        widen(&extent, trace->start);
        widen(&extent, trace->end);
    }
    trace->start = trace->runs.items[0]->started = extent.first;
    trace->end = trace->runs.items[0]->ended = extent.last;
    return 0;
}

void reader_check_span(struct trace *trace, uint64_t time)
{
    if (trace->reader->trusts_span && time > trace->end &&
        time - trace->end > (trace->end - trace->start) / 100)
        reader_warn(trace, "the run is longer than shown, and shares of it are too high",
                    "its records go on after the end that its clock properties state");
}
