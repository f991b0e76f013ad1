#include <math.h>
#include <stdlib.h>

#include "base/csv_text.h"
#include "campaign/print.h"

/* Members of a run's entry. The parameters and the metrics come between the two lists. */
static const char *const leading[] = {"run", "block", "configuration", "status", "outlier"};
static const char *const trailing[] = {"exit_status", "reason",  "command", "started",
                                       "celsius",     "session", "trace"};

struct sheet {
    FILE *out;
    const struct results *results;
    struct strings parameters;
};

static void write_text(FILE *out, const char *text)
{
    AUTO_FREE char *cell = csv_text(text);
    fputs(cell, out);
}

/* An unknown value is an empty cell. R takes only the capitals for booleans. */
static void write_member(FILE *out, json_object *object, const char *key)
{
    json_object *member = json_object_object_get(object, key);
    if (json_object_is_type(member, json_type_boolean))
        fputs(json_object_get_boolean(member) ? "TRUE" : "FALSE", out);
    else if (!isnan(stored_json_number(object, key)))
        fputs(json_line(member), out);
    else if (member)
        write_text(out, json_object_get_string(member));
}

/* A negative number is no formula, and must stay a number. */
static void write_parameter(FILE *out, const char *value)
{
    char *end;
    if (isfinite(strtod(value, &end)) && !*end && *value == '-')
        fputs(value, out);
    else
        write_text(out, value);
}

static void write_header(const struct sheet *sheet)
{
    for (size_t i = 0; i < COUNT_OF(leading); i++)
        fprintf(sheet->out, "%s,", leading[i]);
    array_for_each (parameter, &sheet->parameters) {
        AUTO_FREE char *name = xasprintf("parameter_%s", *parameter);
        write_text(sheet->out, name);
        fputc(',', sheet->out);
    }
    array_for_each (column, &sheet->results->columns) {
        if (!column->measured)
            continue;
        write_text(sheet->out, column->name);
        fputc(',', sheet->out);
    }
    for (size_t i = 0; i < COUNT_OF(trailing); i++)
        fprintf(sheet->out, "%s,", trailing[i]);
    fputs("inexact\n", sheet->out);
}

static void write_inexact(FILE *out, json_object *entry)
{
    json_object *marks = field_get(entry, "marks", json_type_object);
    if (!marks)
        return;
    CLEANUP(strings_free) struct strings names = {0};
    json_object_object_foreach (marks, name, unused)
        strings_add(&names, name);
    AUTO_FREE char *joined = strings_join(&names, " ");
    write_text(out, joined);
}

static void write_row(void *context, json_object *entry, const struct configuration *configuration)
{
    const struct sheet *sheet = context;
    FILE *out = sheet->out;
    field_set_text(entry, "command", configuration->command);
    for (size_t i = 0; i < COUNT_OF(leading); i++) {
        write_member(out, entry, leading[i]);
        fputc(',', out);
    }
    array_for_each (parameter, &sheet->parameters) {
        write_parameter(out, configuration_value(configuration, *parameter) ?: "");
        fputc(',', out);
    }
    /* A failed run looks efficient, so its figures stay out of reach of a careless mean. */
    json_object *values =
        field_is(entry, "status", "ok") ? field_get(entry, "values", json_type_object) : NULL;
    array_for_each (column, &sheet->results->columns) {
        if (!column->measured)
            continue;
        write_member(out, values, column->name);
        fputc(',', out);
    }
    for (size_t i = 0; i < COUNT_OF(trailing); i++) {
        write_member(out, entry, trailing[i]);
        fputc(',', out);
    }
    write_inexact(out, entry);
    fputc('\n', out);
}

int campaign_write_csv(FILE *out, const struct results *results)
{
    struct sheet sheet = {out, results};
    array_for_each (configuration, &results->plan.configurations)
        array_for_each (parameter, &configuration->parameters)
            if (!strings_contain(&sheet.parameters, *parameter))
                strings_add(&sheet.parameters, *parameter);
    write_header(&sheet);
    int error = results_each_run(results, write_row, &sheet);
    strings_free(&sheet.parameters);
    return error;
}
