/* Finds the separator, the titles, and the columns of times and readings in a meter's log. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "common/fail.h"
#include "import/meter_log.h"

/* A preamble may be this long, and columns are judged by this many rows. */
enum { MOST_LEADING_ROWS = 200, SAMPLE_ROWS = 200, TITLE_ROWS = 3 };
#define NO_COLUMN SIZE_MAX

struct column_search {
    const struct log_options *options;
    struct log_layout layout;
    struct csv_cursor title_rows[TITLE_ROWS]; /* the latest first */
    struct strings titles;
    struct csv_row row;
};

static bool is_number(const char *cell)
{
    return log_number_parse(cell, '.', &(struct log_number){0});
}

static bool has_time(const struct log_options *options, const char *cell, bool may_be_days,
                     struct log_time *time)
{
    struct log_number number;
    *time = (struct log_time){.has_date = true, .has_clock = true};
    if (options->start_ns)
        return is_number(cell);
    return log_time_parse(cell, options->order, time) ||
           log_time_parse(cell, ORDER_UNKNOWN, time) ||
           (may_be_days && log_number_parse(cell, '.', &number) &&
            log_time_from_days(number.value, time));
}

/* A time that is written out is surer than a number which may be one. */
static bool find_time(struct column_search *search, size_t wanted)
{
    const struct csv_row *row = &search->row;
    struct log_layout *layout = &search->layout;
    int best = 0;
    for (size_t i = 0; i < row->count; i++) {
        struct log_time time, clock;
        if ((wanted != NO_COLUMN && i != wanted) ||
            !has_time(search->options, row->cells[i], layout->counts_days, &time) || !time.has_date)
            continue;
        size_t with = time.has_clock ? i : 0;
        while (!time.has_clock && with < row->count &&
               (!log_time_parse(row->cells[with], ORDER_UNKNOWN, &clock) || clock.has_date))
            with++;
        int rank = is_number(row->cells[i]) ? 1 : 2;
        if (with < row->count && rank > best) {
            best = rank;
            layout->time = i;
            layout->clock = with;
        }
    }
    return best;
}

static bool is_data_row(struct column_search *search)
{
    if (!find_time(search, NO_COLUMN))
        return false;
    for (size_t i = 0; i < search->row.count; i++)
        if (i != search->layout.time && is_number(search->row.cells[i]))
            return true;
    return false;
}

static size_t count_data_rows(struct column_search *search, const char *text, char separator)
{
    struct csv_cursor cursor = {.at = text, .separator = separator};
    size_t count = 0;
    for (size_t i = 0; i < MOST_LEADING_ROWS && csv_next_row(&cursor, &search->row); i++)
        count += is_data_row(search);
    return count;
}

/* Of those that do as well, the comma comes late, as it may be the decimal mark. */
static bool find_separator(struct column_search *search, const char *text)
{
    size_t most = 0;
    for (const char *separator = "\t;|, "; *separator; separator++) {
        size_t count = count_data_rows(search, text, *separator);
        if (count > most + most / 2) {
            most = count;
            search->layout.rows = (struct csv_cursor){.at = text, .separator = *separator};
        }
    }
    return most;
}

static size_t filled_cells(const struct csv_row *row)
{
    size_t count = 0;
    for (size_t i = 0; i < row->count; i++)
        count += row->cells[i][0] != '\0';
    return count;
}

static void find_first_row(struct column_search *search)
{
    struct csv_cursor next = search->layout.rows;
    while (csv_next_row(&next, &search->row) && !is_data_row(search)) {
        if (filled_cells(&search->row) && !find_time(search, NO_COLUMN)) {
            memmove(search->title_rows + 1, search->title_rows,
                    (TITLE_ROWS - 1) * sizeof *search->title_rows);
            search->title_rows[0] = search->layout.rows;
        }
        search->layout.rows = next;
    }
}

/* Units may have a row of their own, below the names. */
static void take_titles(struct column_search *search)
{
    size_t width = search->row.count;
    for (size_t i = 0; i < width; i++)
        strings_add(&search->titles, "");
    for (size_t r = 0; r < TITLE_ROWS && search->title_rows[r].at; r++) {
        csv_next_row(&search->title_rows[r], &search->row);
        if (r && (search->row.count != width || filled_cells(&search->row) < 2))
            break;
        bool is_whole = filled_cells(&search->row) >= width;
        for (size_t i = 0; i < width; i++) {
            char **title = &search->titles.items[i];
            const char *above = csv_cell(&search->row, i);
            AUTO_FREE char *both = xasprintf("%s%s%s", above, *above && **title ? " " : "", *title);
            free(*title);
            *title = printable(both);
        }
        if (is_whole)
            break;
    }
}

static char *describe_column(const struct column_search *search, size_t column)
{
    const char *title = search->titles.items[column];
    return *title ? xasprintf("%zu '%.60s'", column + 1, title) : xasprintf("%zu", column + 1);
}

static char *list_columns(const struct column_search *search, const bool *is_listed)
{
    CLEANUP(strings_free) struct strings names = {0};
    for (size_t i = 0; i < search->titles.count; i++) {
        AUTO_FREE char *name = describe_column(search, i);
        if (!is_listed || is_listed[i])
            strings_add(&names, name);
    }
    return strings_join(&names, ", ");
}

/* By its number, its title, or a part of one title alone. */
static int find_named(const struct column_search *search, const char *name, size_t *column)
{
    size_t number = name[strspn(name, "0123456789")] ? 0 : strtoul(name, NULL, 10), matches = 0;
    for (size_t i = 0; i < search->titles.count; i++) {
        if (i + 1 == number || strcasecmp(search->titles.items[i], name) == 0) {
            *column = i;
            return 0;
        }
        if (!number && strcasestr(search->titles.items[i], name)) {
            *column = i;
            matches++;
        }
    }
    if (matches == 1)
        return 0;
    AUTO_FREE char *all = list_columns(search, NULL);
    return fail(EINVAL, "'%s' names %s column; there are %s", name,
                matches ? "more than one" : "no", all);
}

/* The unit among a title's words that measures what `wanted` does. Its symbol is NULL if none. */
static struct meter_unit unit_in(const char *title, const struct meter_unit *wanted)
{
    CLEANUP(strings_free) struct strings words = {0};
    strings_split(&words, title, " ()[]{}_/-.,:");
    struct meter_unit found = {0};
    array_for_each (word, &words) {
        struct meter_unit unit = meter_unit_of(*word, strlen(*word));
        bool is_alike = wanted->kind == METER_LEVEL
                            ? unit.symbol && text_equals(unit.symbol, wanted->symbol)
                            : unit.kind != METER_LEVEL;
        if (is_alike)
            found = unit;
    }
    return found;
}

/* How well a title says that its column holds the readings. */
static int fit_of(const struct meter_spec *spec, const char *title)
{
    static const char *const WORDS[] = {[METER_POWER] = "power", [METER_ENERGY] = "energy"};
    struct meter_unit unit = unit_in(title, &spec->unit);
    if (unit.symbol)
        return unit.kind == spec->unit.kind ? 3 : 0;
    const char *word = WORDS[spec->unit.kind];
    return strcasecmp(title, spec->name) == 0 || (word && strcasestr(title, word)) ? 2 : 1;
}

static int guess_value_column(struct column_search *search)
{
    const struct meter_spec *spec = &search->options->spec;
    struct log_layout *layout = &search->layout;
    int fits[CSV_MOST_CELLS] = {0}, best = 1;
    bool is_numeric[CSV_MOST_CELLS] = {0};
    struct csv_cursor cursor = layout->rows;
    for (size_t r = 0; r < SAMPLE_ROWS && csv_next_row(&cursor, &search->row); r++)
        for (size_t i = 0; i < search->titles.count; i++)
            is_numeric[i] |= i != layout->time && is_number(csv_cell(&search->row, i));
    for (size_t i = 0; i < search->titles.count; i++) {
        fits[i] = is_numeric[i] ? fit_of(spec, search->titles.items[i]) : 0;
        best = fits[i] > best ? fits[i] : best;
    }
    size_t count = 0;
    for (size_t i = 0; i < search->titles.count; i++) {
        count += fits[i] == best;
        layout->value = fits[i] == best ? i : layout->value;
    }
    if (count == 1)
        return 0;
    AUTO_FREE char *names = list_columns(search, is_numeric);
    return fail(EINVAL, "which column holds the readings in %s? Give --column and one of %s",
                spec->typed_unit, names);
}

static int check_unit(const struct column_search *search, const char *column)
{
    const struct meter_spec *spec = &search->options->spec;
    struct meter_unit unit = unit_in(search->titles.items[search->layout.value], &spec->unit);
    if (unit.symbol && (unit.kind != spec->unit.kind || unit.scale != spec->unit.scale))
        return fail(EINVAL, "column %s is not in %s; give its own unit with --as", column,
                    spec->typed_unit);
    return 0;
}

static int settle_time(struct column_search *search)
{
    size_t wanted = NO_COLUMN;
    const char *name = search->options->time_column;
    int error = name ? find_named(search, name, &wanted) : 0;
    if (error)
        return error;
    struct csv_cursor first = search->layout.rows;
    csv_next_row(&first, &search->row);
    if (!find_time(search, wanted))
        return fail(EINVAL, "line %zu has no date and time in the column of --time",
                    search->row.line);
    return 0;
}

static void search_free(struct column_search **search)
{
    strings_free(&(*search)->titles);
    free(*search);
}

int log_layout_find(const char *text, const struct log_options *options, struct log_layout *layout,
                    char **column)
{
    CLEANUP(search_free) struct column_search *search = xcalloc(1, sizeof *search);
    search->options = options;
    bool found = find_separator(search, text);
    search->layout.counts_days = !found;
    if (!found && !find_separator(search, text))
        return fail(EINVAL,
                    "no row has both a reading and a date with its time, such as 2027-01-02 "
                    "15:04:05 or Unix time. For seconds since a start, give --start");
    find_first_row(search);
    take_titles(search);
    int error = settle_time(search);
    if (!error)
        error = options->spec.field[0]
                    ? find_named(search, options->spec.field, &search->layout.value)
                    : guess_value_column(search);
    if (error)
        return error;
    *layout = search->layout;
    *column = describe_column(search, layout->value);
    return check_unit(search, *column);
}
