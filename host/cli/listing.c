#include "cli/listing.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_writer.h"
#include "base/quantity.h"
#include "base/text.h"

enum { NAME_WIDTH = 26, UNIT_WIDTH = 5, LINE_WIDTH = 100 };

/* Breaks at spaces. */
static void print_wrapped(FILE *out, int indent, const char *text)
{
    AUTO_FREE char *clean = printable(text);
    CLEANUP(strings_free) struct strings words = {0};
    strings_split(&words, clean, " ");
    int column = 0;
    array_for_each (word, &words) {
        if (column && column + 1 + (int)strlen(*word) > LINE_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%s", column ? 1 : indent, "", *word);
    }
    fputc('\n', out);
}

static void print_row(FILE *out, const struct listing_row *row)
{
    AUTO_FREE char *line = xasprintf("  %-*s %-*s %s", NAME_WIDTH, row->name, UNIT_WIDTH,
                                     strcmp(row->unit, "#") ? row->unit : "", row->description);
    AUTO_FREE char *clean = printable(line);
    fprintf(out, "%s\n", clean);
}

static void print_available(FILE *out, const struct listing *listing)
{
    const char *source = NULL;
    array_for_each (row, &listing->metrics) {
        if (row->why_not)
            continue;
        if (!source || strcmp(source, row->source) != 0)
            fprintf(out, "%sFrom %s:\n", source ? "\n" : "", row->source);
        source = row->source;
        print_row(out, row);
    }
    if (!source)
        fputs("Nothing of this can be measured here.\n", out);
}

static bool is_served_elsewhere(const struct listing *listing, const struct listing_row *row)
{
    array_for_each (other, &listing->metrics)
        if (!other->why_not && strcmp(other->name, row->name) == 0)
            return true;
    return false;
}

/* Names that share a source and a reason are given together, and the reason once. */
static void print_unavailable(FILE *out, const struct listing *listing)
{
    size_t count = listing->metrics.count;
    const struct listing_row *rows = listing->metrics.items;
    AUTO_FREE bool *printed = xcalloc(count, sizeof *printed);
    for (size_t first = 0; first < count; first++) {
        if (!rows[first].why_not || printed[first])
            continue;
        CLEANUP(strings_free) struct strings names = {0};
        for (size_t i = first; i < count; i++) {
            if (!rows[i].why_not || strcmp(rows[i].why_not, rows[first].why_not) != 0 ||
                strcmp(rows[i].source, rows[first].source) != 0)
                continue;
            printed[i] = true;
            AUTO_FREE char *name = is_served_elsewhere(listing, &rows[i])
                                       ? xasprintf("%s:%s", rows[i].source, rows[i].name)
                                       : xstrdup(rows[i].name);
            strings_add(&names, name);
        }
        AUTO_FREE char *joined = strings_join(&names, ", ");
        fprintf(out, "\nUnavailable from %s:\n", rows[first].source);
        print_wrapped(out, 2, joined);
        print_wrapped(out, 6, rows[first].why_not);
    }
}

void listing_print(FILE *out, const struct listing *listing)
{
    if (listing->metrics.count)
        print_available(out, listing);
    print_unavailable(out, listing);
    if (listing->sets.count)
        fputs("\nSets, for --set:\n", out);
    array_for_each (set, &listing->sets)
        print_row(out, set);
}

void listing_print_json(FILE *out, const struct listing *listing)
{
    struct json_writer json = json_writer_indented(out);
    json_begin_object(&json, NULL);
    json_write_integer(&json, "format", 1);
    json_begin_array(&json, "metrics");
    array_for_each (row, &listing->metrics) {
        json_begin_object(&json, NULL);
        json_write_text(&json, "name", row->name);
        json_write_text(&json, "source", row->source);
        json_write_text(&json, "unit", row->unit);
        json_write_text(&json, "description", row->description);
        json_write_bool(&json, "available", !row->why_not);
        json_write_text(&json, "why_not", row->why_not);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_begin_array(&json, "sets");
    array_for_each (row, &listing->sets) {
        json_begin_object(&json, NULL);
        json_write_text(&json, "name", row->name);
        json_write_text(&json, "description", row->description);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static void free_row(struct listing_row *row)
{
    free(row->name);
    free(row->source);
    free(row->unit);
    free(row->description);
    free(row->why_not);
}

void listing_free(struct listing *listing)
{
    array_for_each (row, &listing->metrics)
        free_row(row);
    array_for_each (row, &listing->sets)
        free_row(row);
    free(listing->metrics.items);
    free(listing->sets.items);
}
