#include "import/meter_log.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "common/clock.h"
#include "common/fail.h"

struct log_parser {
    struct log_options options; /* with what the log itself has shown */
    struct log_layout layout;
    struct log_clock clock;
    struct meter_log *log;
    struct csv_row row, other_row;
};

enum { NO_READING = 1, TIME_SIZE = 128 };

static const char *time_text(const struct log_parser *parser, const struct csv_row *row,
                             char joined[TIME_SIZE])
{
    const char *date = csv_cell(row, parser->layout.time);
    if (parser->layout.clock == parser->layout.time)
        return date;
    snprintf(joined, TIME_SIZE, "%.60s %.60s", date, csv_cell(row, parser->layout.clock));
    return joined;
}

static int refuse_cell(const struct log_parser *parser, const char *cell, const char *complaint)
{
    AUTO_FREE char *shown = printable(cell);
    return fail(EINVAL, "line %zu: '%.60s' %s", parser->row.line, shown, complaint);
}

/* Another row may have a day past the 12th. */
static enum date_order infer_order(struct log_parser *parser)
{
    char joined[TIME_SIZE];
    struct log_time time;
    for (struct csv_cursor all = parser->layout.rows; csv_next_row(&all, &parser->other_row);)
        if (log_time_parse(time_text(parser, &parser->other_row, joined), ORDER_UNKNOWN, &time) &&
            time.shows)
            return time.shows;
    return ORDER_UNKNOWN;
}

/* Another row may have a number that can be read in one way only. */
static char infer_mark(struct log_parser *parser, size_t column, const char *cell)
{
    struct log_number number;
    for (struct csv_cursor all = parser->layout.rows; csv_next_row(&all, &parser->other_row);)
        if (log_number_parse(csv_cell(&parser->other_row, column), '.', &number) && number.shows)
            return number.shows;
    /* Where a comma is the decimal mark, it does not separate cells. */
    return parser->layout.rows.separator == ',' && strchr(cell, '.') ? '.' : '\0';
}

static int take_number(struct log_parser *parser, size_t column, struct log_number *number)
{
    const char *cell = csv_cell(&parser->row, column);
    char *mark = &parser->options.decimal_mark;
    if (!log_number_parse(cell, *mark, number))
        return strpbrk(cell, "0123456789") && *cell != '#'
                   ? refuse_cell(parser, cell, "is no number; correct it, or empty the cell")
                   : NO_READING;
    if (!*mark && number->is_ambiguous) {
        *mark = infer_mark(parser, column, cell);
        if (!*mark)
            return refuse_cell(parser, cell,
                               "may have decimals or thousands; give --decimal point or comma");
        log_number_parse(cell, *mark, number);
    }
    return 0;
}

static int take_counted_time(struct log_parser *parser, struct log_time *time, int64_t *ns)
{
    const double MOST_SECONDS = 1e9;
    struct log_number number;
    int result = take_number(parser, parser->layout.time, &number);
    if (result)
        return result;
    if (parser->options.start_ns ? !(fabs(number.value) < MOST_SECONDS)
                                 : !log_time_from_days(number.value, time))
        return refuse_cell(parser, csv_cell(&parser->row, parser->layout.time), "is no time");
    *ns = parser->options.start_ns ? parser->options.start_ns + llround(number.value * NS_PER_S)
                                   : log_clock_ns(&parser->clock, time);
    parser->log->is_local |= !parser->options.start_ns;
    return 0;
}

static int take_time(struct log_parser *parser, int64_t *ns)
{
    char joined[TIME_SIZE];
    const char *text = time_text(parser, &parser->row, joined);
    struct log_time time;
    if (parser->options.start_ns || parser->layout.counts_days)
        return take_counted_time(parser, &time, ns);
    enum date_order *order = &parser->options.order;
    /* A title that is repeated, or a sum at the foot, begins with a word. */
    if (!log_time_parse(text, *order, &time) || !time.has_date)
        return *text >= '0' && *text <= '9' ? refuse_cell(parser, text, "is no date and time")
                                            : NO_READING;
    if (!*order && time.is_ambiguous) {
        *order = infer_order(parser);
        if (!*order)
            return refuse_cell(parser, text,
                               "may have the day or the month first; give --dates dmy or mdy");
        log_time_parse(text, *order, &time);
    }
    parser->log->is_local |= !time.has_zone;
    *ns = log_clock_ns(&parser->clock, &time);
    return 0;
}

static int take_row(struct log_parser *parser)
{
    struct log_reading reading = {0};
    struct log_number number;
    int result = take_time(parser, &reading.time);
    if (!result) {
        result = take_number(parser, parser->layout.value, &number);
        parser->log->blanks += result == NO_READING;
    }
    if (result)
        return MIN(result, 0);
    const struct meter_spec *spec = &parser->options.spec;
    struct meter_unit unit = meter_unit_of(number.unit, strlen(number.unit));
    reading.value = number.value;
    if (unit.symbol && strcmp(unit.symbol, meter_spec_unit(spec)) == 0)
        reading.value *= unit.scale / spec->unit.scale;
    else if (*number.unit && strcmp(number.unit, spec->typed_unit) != 0)
        return refuse_cell(parser, csv_cell(&parser->row, parser->layout.value),
                           "has another unit than --as gives");
    reading.time += parser->options.offset_ns;
    *array_push(&parser->log->readings) = reading;
    return 0;
}

static int by_time(const void *left, const void *right)
{
    const struct log_reading *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

static void put_in_order(struct meter_log *log)
{
    struct log_reading *items = log->readings.items;
    size_t count = log->readings.count, sorted = 1;
    while (sorted < count && items[sorted - 1].time <= items[sorted].time)
        sorted++;
    if (sorted == count)
        return;
    bool is_newest_first = items[0].time > items[count - 1].time;
    for (size_t i = 0; i < count; i++)
        items[i].order = is_newest_first ? -(int64_t)i : (int64_t)i;
    array_sort(&log->readings, by_time);
}

/* A log may have several readings a second and only whole seconds, or a spreadsheet's minutes. */
static void spread_out(struct meter_log *log)
{
    struct log_reading *items = log->readings.items;
    int64_t tick_ns = 60 * NS_PER_S;
    for (size_t i = 1; i < log->readings.count; i++)
        if (items[i].time > items[i - 1].time)
            tick_ns = MIN(tick_ns, items[i].time - items[i - 1].time);
    for (size_t first = 0, end; first < log->readings.count; first = end) {
        for (end = first + 1; end < log->readings.count && items[end].time == items[first].time;)
            end++;
        for (size_t i = first + 1; i < end; i++)
            items[i].time += tick_ns / (int64_t)(end - first) * (int64_t)(i - first);
        log->spread += end - first - 1;
    }
}

int meter_log_parse(const char *text, const struct log_options *options, struct meter_log *log)
{
    AUTO_FREE struct log_parser *parser = xcalloc(1, sizeof *parser);
    parser->options = *options;
    parser->log = log;
    int error = log_layout_find(text, options, &parser->layout, &log->column);
    for (struct csv_cursor rows = parser->layout.rows; !error && csv_next_row(&rows, &parser->row);)
        error = take_row(parser);
    if (error)
        return error;
    if (!log->readings.count)
        return fail(EINVAL, "column %s has no number; choose another with --column", log->column);
    put_in_order(log);
    spread_out(log);
    return 0;
}

void meter_log_free(struct meter_log *log)
{
    free(log->readings.items);
    free(log->column);
}
