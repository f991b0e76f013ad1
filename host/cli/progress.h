/* Lines on standard error that are redrawn: how far long work has come, and a run's values. */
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

struct job_part;
struct live_value;

/* live_line.c: what `run --live` prints. It is redrawn on a terminal, and repeated in a log. */
void live_line_show(double seconds, const struct live_value *values, size_t count);
void live_line_clear(void);
/* Says on each line whose values they are. */
void live_line_name_rank(const struct job_part *part);
