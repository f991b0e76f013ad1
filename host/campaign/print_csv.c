#include <stdlib.h>

#include "base/text.h"
#include "campaign/print.h"

struct csv_sheet {
    FILE *out;
    const struct results *results;
    struct strings parameters;
    bool in_header, in_row;
};

/* Begins a cell, and returns whether it takes a value. In the header it takes the title. */
static bool begin_cell(struct csv_sheet *sheet, const char *title)
{
    if (sheet->in_row)
        fputc(',', sheet->out);
    sheet->in_row = true;
    if (sheet->in_header) {
        AUTO_FREE char *cell = csv_text(title);
        fputs(cell, sheet->out);
    }
    return !sheet->in_header;
}

static void write_text(struct csv_sheet *sheet, const char *title, const char *text)
{
    if (begin_cell(sheet, title) && text) {
        AUTO_FREE char *cell = csv_text(text);
        fputs(cell, sheet->out);
    }
}

static void write_number(struct csv_sheet *sheet, const char *title, double number)
{
    if (begin_cell(sheet, title) && isfinite(number))
        fprintf(sheet->out, "%.15g", number);
}

/* A negative number is no formula, and must stay a number. */
static void write_parameter(struct csv_sheet *sheet, const char *name, const char *value)
{
    AUTO_FREE char *title = xasprintf("parameter_%s", name);
    char *end;
    if (!value || *value != '-' || !isfinite(strtod(value, &end)) || *end)
        write_text(sheet, title, value);
    else if (begin_cell(sheet, title))
        fputs(value, sheet->out);
}

static void write_inexact(struct csv_sheet *sheet, const struct log_entry *run)
{
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (value, &run->values)
        if (*words_sign(&value->quality))
            strings_add(&names, value->name);
    AUTO_FREE char *joined = strings_join(&names, " ");
    write_text(sheet, "inexact", joined);
}

/* outcome.c keeps metrics from taking these titles. */
static void write_row(void *context, const struct log_entry *run,
                      const struct configuration *configuration, bool is_outlier)
{
    struct csv_sheet *sheet = context;
    write_number(sheet, "run", (double)run->number);
    write_number(sheet, "block", (double)run->block);
    write_text(sheet, "configuration", run->configuration);
    write_text(sheet, "status", entry_status_name(run->status));
    /* R takes only the capitals for booleans. */
    write_text(sheet, "outlier", is_outlier ? "TRUE" : "FALSE");
    array_for_each (name, &sheet->parameters)
        write_parameter(sheet, *name, facts_text(&configuration->parameters, *name));
    /* A failed run looks efficient, so its figures stay out of reach of a careless mean. */
    array_for_each (column, &sheet->results->measured) {
        const char *name = (*column)->metric.name;
        write_number(sheet, name, run->status == RUN_OK ? entry_number(run, name) : NAN);
    }
    write_number(sheet, "exit_status", run->exit_status < 0 ? NAN : (double)run->exit_status);
    write_text(sheet, "reason", run->reason);
    write_text(sheet, "command", configuration->command);
    write_text(sheet, "started", run->started);
    write_number(sheet, "celsius", run->celsius);
    write_number(sheet, "session", (double)run->session);
    write_text(sheet, "trace", run->trace);
    write_inexact(sheet, run);
    write_number(sheet, "other_cpu_seconds", run->other_cpu_seconds);
    fputc('\n', sheet->out);
    sheet->in_header = sheet->in_row = false;
}

int campaign_write_csv(FILE *out, const struct results *results)
{
    struct csv_sheet sheet = {.out = out, .results = results, .in_header = true};
    plan_parameter_names(&results->plan, &sheet.parameters);
    write_row(&sheet, &(struct log_entry){0}, &(struct configuration){0}, false);
    int error = results_each_run(results, write_row, &sheet);
    strings_free(&sheet.parameters);
    return error;
}
