/*
 * `selftest-workload WORK AMOUNT` does work whose counts are known, for `metrihost selftest`. Where
 * an answer is named below, it prints that as a whole number.
 */
#pragma once

#define WORKLOAD_PROGRAM "selftest-workload"

/* AMOUNT iterations of the counted loop. The answer is their CPU time in nanoseconds. */
#define WORK_LOOP "loop"
/* AMOUNT page faults. */
#define WORK_FAULTS "faults"
/* Reads AMOUNT blocks, and writes each twice. */
#define WORK_COPY "copy"
/* Makes AMOUNT bytes resident. */
#define WORK_MEMORY "memory"
/* AMOUNT threads compute, or fault. The answer is their sum by getrusage, in ns or in faults. */
#define WORK_THREAD_TIME "thread-time"
#define WORK_THREAD_FAULTS "thread-faults"
/* Computes for AMOUNT ms of CPU time, in INNERMOST_FUNCTION below STACK_DEPTH OUTER_FUNCTIONs. */
#define WORK_STACK "stack"
/* For AMOUNT ms: sleeps; or keeps busy each CPU that it may use. */
#define WORK_SLEEP "sleep"
#define WORK_LOAD "load"
/* Computes for AMOUNT ms. The answer is its parent's CPU time meanwhile, in millionths of that. */
#define WORK_WATCH_PARENT "watch-parent"
/* Reads a file of /proc AMOUNT times. The answer is the CPU time of one reading in nanoseconds. */
#define WORK_READ_PROC "read-proc"

#define INNERMOST_FUNCTION "workload_innermost"
#define OUTER_FUNCTION "workload_descend"

/* Elsewhere the loop is the compiler's, and its counts are unknown. */
#if defined(__x86_64__) || defined(__aarch64__)
#define LOOP_IS_COUNTED 1
#else
#define LOOP_IS_COUNTED 0
#endif

enum {
    LOOP_INSTRUCTIONS = 5, /* these three are of one iteration */
    LOOP_BRANCHES = 1,
    LOOP_FLOPS = 3,
    COPY_BLOCK_BYTES = 4096,
    STACK_DEPTH = 20,
};
