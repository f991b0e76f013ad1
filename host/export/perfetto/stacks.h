/* Call stacks as PerfSample packets, with each frame and stack interned where it is first used. */
#pragma once

#include "export/exporter.h"
#include "perfetto.pb-c.h"

/* Begins the initialiser of a message, whose fields follow by name. */
#define MESSAGE(name) .base = PROTOBUF_C_MESSAGE_INIT(&perfetto__##name##__descriptor)

/* Set the first four. */
struct perfetto_stacks {
    const struct trace *trace;
    bool one_host;
    void (*write)(void *context, Perfetto__TracePacket *packet);
    void *context;

    bool *has_frame, *has_stack; /* by the function's index, and the context's */
    struct interned_module *modules;
    ARRAY(const char *) named; /* by the thread's index: the name that its process was given */
};

void perfetto_stacks_write(struct perfetto_stacks *stacks, const struct trace_stack *stack);
void perfetto_stacks_free(struct perfetto_stacks *stacks);
