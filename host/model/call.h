/* A node of a thread's call tree, as its `metrihost::call` property holds it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct json_object;
struct json_writer;

/* The texts belong to someone else. */
struct stored_call {
    uint64_t id, parent;     /* `parent` is 0 for a root */
    const char *name, *kind; /* NULL if the property lacks them */
    uint64_t calls, ns, min_ns, max_ns;
    uint64_t untraced; /* calls that have no Enter and Leave */
    bool is_open;      /* a call never ended, and was closed with its thread */
    bool has_children; /* it covers the thread's child processes too */
    bool continues;    /* `calls` are continuations of calls that another node counts */
};

/* The scaled, inclusive total of a metric that was read at the boundaries of every call. */
struct stored_counter {
    const char *metric;
    double total;
};

/* As members of the open object. */
void stored_call_encode(struct json_writer *json, const struct stored_call *call,
                        const struct stored_counter *counters, size_t counter_count);
/* Takes NULL. The texts live as long as `object`. */
struct stored_call stored_call_decode(struct json_object *object);
/* NaN if the call has no total of this metric. */
double stored_call_counter(struct json_object *object, const char *metric);
