/* What the sections of the terminal report share. */
#pragma once

#include <math.h>

#include "base/table.h"
#include "report/report.h"

#define TITLES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* What the quiet form does without, to fit a screen. Each includes those before it. */
enum sheet_cut { CUT_NOTHING, CUT_REMARKS, CUT_ROWS, CUT_FUNCTIONS, CUT_PROGRAMS, CUT_RANKS };

struct sheet {
    struct screen screen;
    const struct summary *summary;
    bool full;
    bool quiet; /* the brief form of a run with the default metrics */
    enum sheet_cut cut;
    struct table table;
    const char *heading;  /* the last of sheet_heading_once */
    struct strings notes; /* numbered from 1, and printed after the section that has them */
    size_t notes_printed;
};

/* sheet.c */
/* Adds a figure to the last row, with the sign of its marks, and notes for them beside the name. */
void sheet_figure(struct sheet *sheet, enum style style, struct quantity quantity,
                  const struct quality *quality);
/* Adds a figure with no mark. */
void sheet_plain(struct sheet *sheet, struct quantity quantity);
void sheet_note(struct sheet *sheet, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds a heading, unless the rows so far are under this one. */
void sheet_heading_once(struct sheet *sheet, const char *name, const char *const *titles);
/* Prints a line of the parts, if there are any. */
void sheet_list(const struct sheet *sheet, enum style style, const char *label,
                const struct strings *parts, const char *separator);
/* Says where to find the rest of `count` rows. */
void sheet_more(const struct sheet *sheet, size_t count, size_t shown);
/* Prints the table and its notes. */
void sheet_flush(struct sheet *sheet);

/* As figures_value, and exact where it is whole. */
struct quantity sheet_value(const struct metric_summary *metric, const struct figures *figures);
struct quantity sheet_seconds(double seconds);
struct quantity sheet_count(uint64_t count);

/* terminal_diagnosis.c */
void sheet_time_split(struct sheet *sheet);
void sheet_bound(const struct sheet *sheet);
void sheet_ranks(struct sheet *sheet);
void sheet_findings(const struct sheet *sheet);

/* terminal_functions.c */
void sheet_functions(struct sheet *sheet);
/* terminal_programs.c */
void sheet_programs(struct sheet *sheet);

/* terminal_regions.c */
void sheet_regions(struct sheet *sheet);

/* terminal_parallel.c */
void sheet_threads(struct sheet *sheet);
void sheet_job(struct sheet *sheet);
/* The cells of a spread, under SPREAD_TITLES. */
void sheet_spread(struct sheet *sheet, const struct spread *spread, const char *unit);
#define SPREAD_TITLES TITLES("mean", "min", "max", "min at", "max at", "deviation")
