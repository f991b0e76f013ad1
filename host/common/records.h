/*
 * The journal's layout, version 1. Journals outlive releases: add record types, change none.
 *
 * A record is one of the structs below, then its tail, padded with zeros to 8 bytes. Metrics and
 * streams are numbered from 0 in the order in which their producer defines them.
 */
#pragma once

#include <metrihost/extension.h>
#include <stdint.h>

#define JOURNAL_MAGIC "MHJOURNL"

enum {
    JOURNAL_VERSION = 1,
    RECORD_ALIGNMENT = 8,
    RECORD_MAX_SIZE = 136 * 1024, /* holds the longest argument that exec takes */
    STREAM_MAX_METRICS = 255,     /* OTF2's limit for a class */
};

struct journal_header {
    char magic[8];
    uint32_t version;
    int32_t write_errno; /* set in place if the recorder could not append all it had */
    uint64_t time;       /* of creation; no record is earlier */
    uint64_t wall_time;  /* CLOCK_REALTIME at `time` */
};

/* Then `size` bytes, at most RECORD_MAX_SIZE, of whole records. */
struct journal_block {
    uint64_t checksum; /* of all that follows it in the block */
    uint32_t producer;
    uint32_t size;
    uint64_t time; /* of writing; no record in it is later */
};

enum record_type {
    RECORD_FACT = 1,
    RECORD_PROBLEM = 2,
    RECORD_METRIC = 3,
    RECORD_NOTE = 4,
    RECORD_STREAM = 5,
    RECORD_NAME = 6,
    RECORD_SAMPLE = 7,
    RECORD_END = 8,
    RECORD_CALLER = 9,
    RECORD_CALL_PATH = 10,
    RECORD_CALL_COUNTER = 11,
    RECORD_ENTER = 12,
    RECORD_LEAVE = 13,
    RECORD_CALL_TOTALS = 14,
    RECORD_CALL_STATE = 15,
    RECORD_SHELL_MARK = 16,
    RECORD_MODULE = 32,
    RECORD_FUNCTION = 33,
    RECORD_CONTEXT = 34,
    RECORD_STACK_THREAD = 35,
    RECORD_STACK_SAMPLE = 36,
    RECORD_STACKS_LOST = 37,
    RECORD_FUNCTION_NAME = 38,
    RECORD_PROCESS = 39,
    RECORD_THREAD = 40,
};

/* RECORD_FACT is this alone. Tail: key, value. Strings in a tail each end in NUL. */
struct record_header {
    uint32_t size; /* of the whole record */
    uint16_t type;
    uint16_t flags;
};

/* Tail: source, text. */
struct record_problem {
    struct record_header header;
    uint32_t severity; /* enum metrihost_severity */
    uint32_t unused;
};

/* Tail: source, name, description, unit. */
struct record_metric {
    struct record_header header;
    int64_t exponent;
    int32_t key;    /* the plugin's id for it, by which notes name it */
    uint8_t traits; /* METRIHOST_TRAIT_* */
    uint8_t mode;   /* this and the next two in Score-P's numbers */
    uint8_t value_type;
    uint8_t base;
};

/* A note holds a mark, or else this: the share of the time for which a metric was counted. */
enum { NOTE_COVERAGE = METRIHOST_MARK_INVALID + 1 };

/* Holds for the metric in each of the producer's streams. Tail: reason. */
struct record_note {
    struct record_header header;
    int32_t key;
    uint32_t kind; /* an enum metrihost_mark, or NOTE_COVERAGE */
    double coverage;
};

/* A stream's scope is a SCOREP_MetricPer, or this: the whole target of the run. */
enum { RECORD_PER_RUN = 4 };

/* Records that share a scope and a list of metrics. Tail: a uint32_t id for each metric. */
struct record_stream {
    struct record_header header;
    uint64_t time;
    int32_t pid; /* for SCOREP_METRIC_PER_THREAD and SCOREP_METRIC_PER_PROCESS */
    int32_t tid; /* for SCOREP_METRIC_PER_THREAD */
    uint32_t scope;
    uint32_t metric_count;
};

/* Names a stream's thread or process; the last name holds. Tail: name. */
struct record_name {
    struct record_header header;
    uint32_t stream;
    uint32_t unused;
};

enum {
    SAMPLE_FIRST = 1,     /* the reading before the target ran */
    SAMPLE_LAST = 2,      /* the reading after it */
    SAMPLE_HAS_FLAGS = 4, /* after the values, one byte of METRIHOST_VALUE_* each */
    END_THREAD_GONE = 1,  /* RECORD_END: a later thread with this id is another one */
};

/*
 * RECORD_SAMPLE. Tail: a uint64_t for each metric of the stream.
 * RECORD_END, with no tail: the stream is whole. Without it, its totals are partial.
 */
struct record_timed {
    struct record_header header;
    uint32_t stream;
    uint32_t missed; /* readings that failed or found no room since the record before */
    uint64_t time;
};

/*
 * Regions. A thread that marks them is a producer of its own, and numbers its call paths from 1;
 * path 0 is the parent of the roots. The recorder copies the totals from common/call_table.h.
 */
enum {
    CALL_MOST_PATHS = 1 << 16,
    CALL_MOST_COUNTERS = 32,
    CALL_MOST_VALUES = 32,
    CALL_DEEPEST = 1024,
    CALL_LONGEST_NAME = 1024,
    SHELL_MARK_MOST_PROCESSES = 16,
};

/* The source of the metrics that the program gives itself. */
#define OWN_METRIC_SOURCE "program"
/* The keys of the facts that the region library states; model/facts.h has the rest. */
#define FACT_REGIONS_PAIR_NS "regions.pair_ns"
#define FACT_PREFIX_META "meta."

enum call_kind { CALL_REGION, CALL_PHASE, CALL_LOOP };

/* Tells one thread, in one program image, from all others. */
struct call_thread {
    uint64_t begin;
    int32_t pid;
    int32_t tid;
};

/* The producer's regions belong to this stream's thread. Comes once, before the rest. */
struct record_caller {
    struct record_header header;
    uint32_t stream;
    uint32_t unused;
};

/* Defines the next path. Tail: name. */
struct record_call_path {
    struct record_header header;
    uint32_t parent;
    uint32_t kind;
};

/* Defines the next counter that the paths have totals of. Tail: its name. */
struct record_call_counter {
    struct record_header header;
    uint32_t metric; /* UINT32_MAX for a metric that the agent defines */
    uint32_t unused;
};

/* RECORD_ENTER and RECORD_LEAVE. The tail is its attributes. */
struct record_boundary {
    struct record_header header;
    uint32_t path;
    uint32_t unused;
    uint64_t time;
};

enum attribute_type { ATTRIBUTE_INT64, ATTRIBUTE_DOUBLE, ATTRIBUTE_STRING };

/* Then its key and, for a string, its value, padded as a record is. */
struct call_attribute {
    uint32_t size; /* with that tail */
    uint32_t type;
    uint64_t bits; /* of a number */
};

struct call_totals {
    uint64_t begun; /* when the open call began, or 0 */
    uint64_t calls; /* with the open one, which the times leave out */
    uint64_t ns;
    uint64_t min_ns; /* UINT64_MAX until a call has ended */
    uint64_t max_ns;
};

/*
 * Replaces a path's earlier totals. Tail: a double for each counter; NaN if a reading failed.
 * Of path 0, `ns` alone counts: the thread's CPU time when it ended.
 */
struct record_call_totals {
    struct record_header header;
    struct call_thread thread;
    uint64_t time; /* just after they were read */
    uint32_t path;
    uint32_t counter_count;
    struct call_totals totals;
};

/* The latest of a value that the program gives, which need not have had a sample. */
struct call_value {
    uint64_t time; /* 0 if it has had one */
    double value;
    uint32_t stream;
    uint32_t missed;
};

struct call_state {
    uint64_t reset; /* when the thread last dropped its calls, or 0 */
    uint64_t ended; /* when the thread or its process ended, or 0 */
    uint64_t lost;  /* how much it could not record */
    struct call_value values[CALL_MOST_VALUES];
};

enum {
    LEAVE_UNMATCHED = 1, /* RECORD_LEAVE: the program never ended this call */
    STATE_FINAL = 1,     /* RECORD_CALL_STATE: no more totals follow */
    SHELL_MARK_END = 1,  /* RECORD_SHELL_MARK: an end, not a begin */
    PATH_CONTINUES = 1,  /* RECORD_CALL_PATH: its calls continue others; see sdk/region/adapter.h */
};

/* Ends before the values that are not in use. */
struct record_call_state {
    struct record_header header;
    struct call_thread thread;
    uint64_t time;
    struct call_state state;
};

/* A begin or end from `metrihost mark`. Tail: name, and the name of the calling process. */
struct record_shell_mark {
    struct record_header header;
    uint64_t time;
    uint32_t kind;
    uint32_t deepest;
    int32_t
        processes[SHELL_MARK_MOST_PROCESSES]; /* its own, then its ancestors; 0 after the last */
};

/*
 * Call stacks, all from one producer. It numbers modules, functions and calling contexts from 1,
 * and defines each before it is used. A context that it has forgotten is defined anew.
 */
enum { STACK_DEEPEST = 1024, STACK_LONGEST_NAME = 4096 };

/* RECORD_MODULE is a header alone. Tail: a file's path, or "[vdso]", "[jit]", "[unknown]". */

enum { FUNCTION_UNNAMED = 1 }; /* no symbol covers it, so its name is like "libz.so.1+0x3a40" */

/* Tail: name, demangled; the symbol, if that differs, or ""; source file, or "". */
struct record_function {
    struct record_header header;
    uint32_t module;
    uint32_t line; /* where it begins, or 0 */
};

/* Names a FUNCTION_UNNAMED after all: a JVM writes its perf map when it exits. Tail: name. */
struct record_function_name {
    struct record_header header;
    uint32_t function;
    uint32_t unused;
};

/* A frame and its callers. Tail: the source file of `line`, or "" if that is the function's. */
struct record_context {
    struct record_header header;
    uint32_t parent; /* 0 for the outermost frame that was found */
    uint32_t function;
    uint32_t line; /* of the sample or the call, or 0 */
    uint32_t unused;
};

/* Before a thread's first sample, and after a change of name. Tail: its name; its process's. */
struct record_stack_thread {
    struct record_header header;
    int32_t pid;
    int32_t tid;
};

enum {
    STACK_CUT = 1,       /* its outermost frames are missing */
    STACK_IN_KERNEL = 2, /* the thread ran in the kernel; the stack leads to where it entered */
};

/* A thread's samples come in the order of their times. */
struct record_stack_sample {
    struct record_header header;
    uint64_t time;
    int32_t pid;
    int32_t tid;
    uint32_t context;   /* 0 if there was no stack */
    uint32_t period_ns; /* the CPU time that it stands for */
    uint32_t cpu;
    uint32_t unused;
};

/* Samples that the kernel found no room for, since the last such record. */
struct record_stacks_lost {
    struct record_header header;
    uint64_t time;
    uint64_t count;
};

#define FACT_STACKS_PERIOD_NS "stacks.period_ns" /* there only if stacks were sampled */
#define FACT_STACKS_USER_ONLY "stacks.user_only" /* "1": time in the kernel gave no samples */
#define FACT_STACKS_REBOUND "stacks.rebound"     /* "1": a rank moved to CPUs that had no rings */

/*
 * Processes and threads, as in model/task.h. Only the recorder writes them. It numbers each kind
 * from 0, and a later record with the same id replaces the earlier. Times count from FACT_STARTED.
 */
enum { PROCESS_OUTLIVED = 1, PROCESS_HAS_ARGUMENTS = 2 };

/* Tail: name, arguments. */
struct record_process {
    struct record_header header;
    uint32_t id;
    int32_t pid, parent;
    uint32_t threads;
    uint64_t start, end;
    int64_t cpu_ns, guessed_ns;
    int64_t peak_bytes, read_bytes, written_bytes;
};

/* Tail: name, allowed CPUs, used CPUs. */
struct record_thread {
    struct record_header header;
    uint32_t id;
    int32_t pid, tid;
    int16_t cpu, node;
    uint64_t start, end, seen;
    int64_t cpu_ns, user_ns, system_ns, queue_ns, blocked_ns;
};
