/* The reader's model of call stacks. As in reader.h, the trace owns every pointer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Several may have one name and module: each rank has its own, and lo2s one for each line. */
struct trace_function {
    size_t index;
    const char *name, *symbol;
    const char *module, *file; /* paths; "" if unknown */
    uint32_t line;             /* 0 if unknown */
};

/* A frame and its callers. */
struct trace_context {
    size_t index;
    const struct trace_context *parent; /* NULL for the outermost; it has a lower index */
    const struct trace_function *function;
    const struct trace_region *region; /* if the function is instrumented, as Score-P's can be */
    const char *file;                  /* of the sample or the call; "" if unknown */
    uint32_t line;
};

/* Our threads share locations, so they are only found as their samples are read. */
struct trace_sampled_thread {
    size_t index;
    int64_t pid, tid;           /* -1 if unknown */
    const char *name, *process; /* as of the last sample that was read */
    const struct trace_run *run;
    const struct trace_location *location; /* if it has one of its own; else NULL */
};

/* One CallingContextSample record. */
struct trace_stack {
    uint64_t time;
    uint64_t period_ns; /* the CPU time that it stands for; 0 if it was not taken by time */
    const struct trace_location *location;
    const struct trace_sampled_thread *thread;
    const struct trace_context *context;
    bool is_cut; /* its outermost frames are missing, or all of them */
};
