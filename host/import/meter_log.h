/* A meter's time-stamped log, read by the rules of docs/meters.md. */
#pragma once

#include "../plugins/meter/spec.h"
#include "base/memory.h"
#include "import/csv_rows.h"
#include "import/log_cells.h"

struct log_options {
    struct meter_spec spec;  /* its field is the column of the readings */
    const char *time_column; /* a name or a number; or NULL */
    enum date_order order;
    char decimal_mark; /* or 0 */
    int64_t start_ns;  /* if not 0, the times are seconds since then */
    int64_t offset_ns; /* added to each time */
};

struct log_reading {
    int64_t time; /* nanoseconds since 1970 */
    double value;
    int64_t order; /* among those of one time */
};

struct meter_log {
    ARRAY(struct log_reading) readings; /* in time order; at least one */
    char *column;                       /* of the readings, in words */
    bool is_local;                      /* its times name no zone */
    size_t blanks;                      /* rows with a time and no reading */
    size_t spread; /* readings that shared a time, and were spaced out up to the next */
};

/* `log` is zeroed, and must be freed even if it fails. */
int meter_log_parse(const char *text, const struct log_options *options, struct meter_log *log);
void meter_log_free(struct meter_log *log);

/* Where its columns are. log_columns.c finds that, for meter_log.c. */
struct log_layout {
    struct csv_cursor rows; /* at the first with a reading */
    size_t time, clock;     /* `clock` is another column if it has the time of day alone */
    size_t value;
    bool counts_days; /* as a spreadsheet does */
};

int log_layout_find(const char *text, const struct log_options *options, struct log_layout *layout,
                    char **column);
