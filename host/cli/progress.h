/* A line on a terminal's standard error that shows how far long work has come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "trace/read/reader.h"

struct progress_line {
    const char *label;
    uint64_t next; /* when to draw it again */
    bool shown;
};

/* Shows nothing for the first half second, or if standard error is no terminal. */
struct trace_progress progress_begin(struct progress_line *line, const char *label);
/* Erases the line. Call it before printing anything else. */
void progress_end(struct progress_line *line);
