/* A line on a terminal's standard error that shows how far long work has come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/wait.h"
#include "trace/read/reader.h"

struct progress_line {
    const char *label;
    uint64_t next; /* when to draw it again */
    bool shown;
    bool is_on_terminal;
    struct wait wait;
};

/*
 * Shows nothing for the first half second, or if standard error is no terminal. Where signals are
 * blocked, one that would end a wait of base/wait.h ends the process.
 */
struct trace_progress progress_begin(struct progress_line *line, const char *label);
/* Erases the line. Call it before printing anything else. */
void progress_end(struct progress_line *line);

/* For finish_show_with. It leaves signals to the conversion. */
void progress_show_writing(double done);
