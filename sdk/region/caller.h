/* A thread that marks regions: all its state, and its life from its first call to its end. */
#pragma once

#include <stdatomic.h>
#include <time.h>

#include "common/boundary.h"
#include "common/call_table.h"
#include "common/channel.h"
#include "fast_clock.h"
#include "names.h"

#define likely(condition) __builtin_expect(!!(condition), true)
#define unlikely(condition) __builtin_expect(!!(condition), false)
#define FAST_PATH static inline __attribute__((always_inline))

/* The source of the library's problems. */
#define CALLER_SOURCE "regions"

enum {
    PATH_BUCKET_BITS = 17,
    NAME_CHAIN_BITS = 12,
    MOST_ATTRIBUTES = 16,
    LONGEST_KEY = 63,
    LONGEST_ATTRIBUTE_TEXT = 255,
};

/* A name below a parent. It is a slot of the shared table. */
struct path {
    _Alignas(64) struct call_totals totals;
    struct name_ends ends;
    uint16_t length;
    uint16_t id;
    uint16_t parent;
    bool is_left_out; /* by a filter or the depth limit */
    uint8_t kind : 7;
    bool continues : 1;   /* it holds the continuations of calls that count elsewhere */
    uint64_t next_traced; /* see timeline.h */
    const struct metrihost_name *name;
    uint32_t depth;
    uint16_t next_in_chain;
};

_Static_assert(sizeof(struct path) == sizeof(struct call_slot), "a path fills its slot");

enum frame_state {
    FRAME_LEFT_OUT,
    FRAME_COUNTED, /* in the tree, but so far without an Enter */
    FRAME_TRACED,
};

/* An open call. */
struct frame {
    struct path *path;
    uint16_t scope; /* the parent of calls inside it: its own path, unless that is left out */
    uint8_t state;
    bool has_iteration;
    int64_t iteration;
    uint64_t tag; /* see adapter.h; else 0 */
};

struct attribute {
    uint64_t since;
    struct call_attribute head; /* with `texts`, as an Enter holds it */
    char texts[LONGEST_KEY + 1 + LONGEST_ATTRIBUTE_TEXT + 1];
};

struct own_metric {
    const struct metrihost_name *name;
    bool is_gauge;
    uint32_t counter; /* in the table, for a count that found room there */
    uint64_t next_sample;
};

/* Large, but only the pages that are used take memory. */
struct caller {
    volatile bool is_busy; /* a signal handler's calls are then passed over */
    uint32_t too_deep;     /* open calls that found no frame */
    uint32_t read_count;   /* counters that are read at every boundary */
    struct frame *top;
    struct path *paths;
    struct fast_clock clock;

    struct call_table *table;
    size_t mapped; /* of the table */
    struct channel channel;
    uint64_t next_traced;
    uint64_t next_cpu_reading;
    clockid_t cpu_clock;
    uint32_t warnings;
    uint32_t limits_met;
    struct caller *prev, *next;
    struct path unknown; /* stands for a call whose name could not be kept */

    uint32_t attribute_count;
    uint32_t metric_count;
    struct own_metric metrics[CALL_MOST_VALUES];
    struct frame frames[1 + CALL_DEEPEST]; /* the first holds path 0 */
    struct attribute attributes[MOST_ATTRIBUTES];
    uint16_t buckets[1 << PATH_BUCKET_BITS]; /* paths by parent and name */
    uint16_t chains[1 << NAME_CHAIN_BITS];   /* by name alone */
    /* By frame, at its begin. */
    struct boundary_value readings[1 + CALL_DEEPEST][CALL_MOST_COUNTERS];
};

#pragma GCC visibility push(hidden)
extern __thread struct caller *caller_of_thread __attribute__((tls_model("initial-exec")));
extern atomic_bool caller_has_no_recorder;
#pragma GCC visibility pop

bool caller_is_recorded(void);
/* NULL if this thread cannot record. */
struct caller *caller_create(void);

/* The calling thread's state, until caller_release. NULL if there is nothing to do. */
FAST_PATH struct caller *caller_take(void)
{
    struct caller *caller = caller_of_thread;
    if (unlikely(!caller) && (atomic_load_explicit(&caller_has_no_recorder, memory_order_relaxed) ||
                              !(caller = caller_create())))
        return NULL;
    if (unlikely(caller->is_busy))
        return NULL;
    caller->is_busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    return caller;
}

/* Returns `result`. */
FAST_PATH int caller_release(struct caller *caller, int result)
{
    atomic_signal_fence(memory_order_seq_cst);
    caller->is_busy = false;
    return result;
}

/* Maps `size` bytes of the table, which may move it and the paths. False after a report. */
bool caller_map_table(struct caller *caller, size_t size);

/* In the child of a fork: whether one more of the parent's open calls is left to end. */
bool caller_ends_inherited_call(void);

/* Reports a misuse, up to a few a thread, and returns -code. */
int caller_warn(struct caller *caller, int code, const char *format, ...)
    __attribute__((cold, format(printf, 3, 4)));

enum limit { LIMIT_DEPTH, LIMIT_PATHS, LIMIT_METRICS, LIMIT_METADATA, LIMIT_ADDRESS_SPACE };

/* Reports, once, that something is left out. Returns -ENOSPC. */
int caller_meets_limit(struct caller *caller, enum limit limit) __attribute__((cold));

/* Notes a record that found no room. Returns `written`. */
bool caller_wrote(struct caller *caller, bool written);

/* own_metrics.c. So that the amounts between traced boundaries are exact, though samples are few.
 */
void own_metrics_flush(struct caller *caller);

/* overhead.c. Times a begin and end, as a fact of the run. The thread must have no open call. */
void overhead_record(struct caller *caller);

/* attributes.c. A thread's attributes, as the tail of an Enter or a Leave. */

enum { ATTRIBUTES_MOST_BYTES = (2 + MOST_ATTRIBUTES) * sizeof(struct attribute) };

/* Gives the size. An attribute that was set after the call began is left out. */
size_t attributes_pack(const struct caller *caller, const struct frame *frame, char *bytes);

/* Reads the thread's CPU clock into an attribute, and gives the size; 0 if it was read just now. */
size_t attributes_pack_cpu_time(struct caller *caller, uint64_t now, char *bytes);

/* counters.c. Exact totals for each path, of the agent's metrics and of the program's counts. */

/* Asks the agent, if there is one, what it reads on this thread. */
void counters_start(struct caller *caller);

/* Gives a metric a place in the table, which may move, or CHANNEL_NO_ID. The agent's have no id. */
uint32_t counters_define(struct caller *caller, uint32_t metric, const char *name);

/* For the innermost call, if caller->read_count is not 0. A traced boundary gets a sample too. */
void counters_begin(struct caller *caller);
void counters_end(struct caller *caller, uint64_t now);

/* Zeroes all totals, and reads anew for the open calls. */
void counters_reset(struct caller *caller);
