/*
 * What the recorder asks metrihost-symbols about the code that a program runs. Each question and
 * each answer is one packet, on the helper's standard input.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "common/records.h"
#include "helpers/symbols/rule.h"

#define SYMBOLS_PROGRAM "metrihost-symbols"

/* What a process has mapped, as PERF_RECORD_MMAP2 tells it. */
struct code_origin {
    enum { ORIGIN_FILE, ORIGIN_VDSO, ORIGIN_JIT } kind;
    int32_t pid;
    uint64_t start;
    uint64_t end;
    uint64_t inode;
    uint64_t wall_time; /* when it was mapped; for ORIGIN_JIT, when the process began, or 0 */
};

/* Where source lines are looked for. Each includes those before it. */
enum lines_effort {
    LINES_NONE,
    LINES_AT_HAND,      /* in the file itself, or read already */
    LINES_UNCOMPRESSED, /* in a separate debug file */
    LINES_ANYWHERE,
};

struct symbols_question {
    enum { ASK_HOLD, ASK_ADDRESS } kind; /* ASK_HOLD keeps a file open, in case it is deleted */
    struct code_origin origin;
    uint64_t offset;  /* in the file; for ORIGIN_JIT, the address */
    uint64_t version; /* for ASK_ADDRESS, from the answer to ASK_HOLD */
    enum lines_effort lines;
    char path[PATH_MAX]; /* the packet ends after its NUL */
};

struct symbols_answer {
    enum { CODE_READ, CODE_GONE, CODE_DAMAGED } state;
    uint64_t version; /* tells a file's contents from those that it had before */
    struct frame_rule rule;
    bool is_unnamed;
    bool lacks_perf_map;
    uint32_t function_line;
    uint32_t line;
    char name[STACK_LONGEST_NAME];
    char symbol[STACK_LONGEST_NAME]; /* "" if it is the name */
    char function_file[PATH_MAX];
    char file[PATH_MAX];
};
