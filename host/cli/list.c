#include <stdlib.h>
#include <string.h>

#include "base/json_writer.h"
#include "base/quantity.h"
#include "base/wait.h"
#include "cli/command.h"
#include "common/fail.h"
#include "record/bundled.h"
#include "record/cpuinfo.h"
#include "record/plugin_thread.h"
#include "record/set_listing.h"

static bool as_json;
static uint64_t timeout_ns = PLUGIN_DEFAULT_TIMEOUT_NS;

static const struct command_option option_table[] = {
    {"json", 0, NULL, "print JSON", .flag = &as_json},
    {"plugin-timeout", 0, "TIME", "give up on a plugin's call (default 10s; 0: never)",
     .duration = &timeout_ns},
    {0},
};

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

static void print_row(FILE *out, const struct listed *row)
{
    AUTO_FREE char *line = xasprintf("  %-*s %-*s %s", NAME_WIDTH, row->name, UNIT_WIDTH,
                                     strcmp(row->unit, "#") ? row->unit : "", row->description);
    AUTO_FREE char *clean = printable(line);
    fprintf(out, "%s\n", clean);
}

static void print_available(FILE *out, const struct listing *listing)
{
    const char *source = NULL;
    array_for_each (row, listing) {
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

/* Names that share a source and a reason are given together, and the reason once. */
static void print_unavailable(FILE *out, const char *lead_in, const struct listing *listing)
{
    size_t count = listing->count;
    const struct listed *rows = listing->items;
    AUTO_FREE bool *printed = xcalloc(count, sizeof *printed);
    const char *source = "";
    for (size_t first = 0; first < count; first++) {
        if (!rows[first].why_not || printed[first])
            continue;
        CLEANUP(strings_free) struct strings names = {0};
        for (size_t i = first; i < count; i++) {
            if (!rows[i].why_not || strcmp(rows[i].why_not, rows[first].why_not) != 0 ||
                strcmp(rows[i].source, rows[first].source) != 0)
                continue;
            printed[i] = true;
            if (listing_serves(listing, rows[i].name))
                strings_format(&names, "%s:%s", rows[i].source, rows[i].name);
            else
                strings_add(&names, rows[i].name);
        }
        AUTO_FREE char *joined = strings_join(&names, ", ");
        if (strcmp(source, rows[first].source) != 0)
            fprintf(out, "\nUnavailable %s%s:\n", lead_in, rows[first].source);
        source = rows[first].source;
        print_wrapped(out, 2, joined);
        print_wrapped(out, 6, rows[first].why_not);
    }
}

static void print_set(FILE *out, const struct listed_set *listed, bool in_detail)
{
    const struct set *set = &listed->set;
    print_row(out,
              &(struct listed){.name = listed->name, .unit = "", .description = set->description});
    if (!in_detail)
        return;
    if (*set->counts)
        print_wrapped(out, 6, set->counts);
    array_for_each (formula, &set->formulas)
        print_wrapped(out, 6, *formula);
}

static void print_sets(FILE *out, const struct set_listing *sets, bool in_detail)
{
    const char *family = cpuinfo_family();
    struct listing refused = {0};
    size_t printed = 0;
    array_for_each (listed, sets) {
        if (listed->why_not) {
            *array_push(&refused) =
                (struct listed){.name = listed->name, .source = "sets", .why_not = listed->why_not};
            continue;
        }
        if (!printed++)
            fprintf(out, "\nSets, for --set%s%s:\n", family ? ", on a CPU of the family " : "",
                    or_empty(family));
        print_set(out, listed, in_detail);
    }
    print_unavailable(out, "", &refused);
    free(refused.items);
}

static void print_text(FILE *out, const struct listing *listing, const struct set_listing *sets,
                       bool in_detail)
{
    if (listing->count)
        print_available(out, listing);
    print_unavailable(out, "from ", listing);
    print_sets(out, sets, in_detail);
}

static void write_set(struct json_writer *json, const struct listed_set *listed)
{
    json_begin_object(json, NULL);
    json_write_text(json, "name", listed->name);
    json_write_text(json, "description", listed->set.description);
    json_write_bool(json, "available", !listed->why_not);
    json_write_text(json, "why_not", listed->why_not);
    json_write_text(json, "counts", listed->set.counts);
    json_write_strings(json, "events", &listed->set.events);
    json_write_strings(json, "formulas", &listed->set.formulas);
    json_end_object(json);
}

static void print_json(FILE *out, const struct listing *listing, const struct set_listing *sets)
{
    struct json_writer json = json_writer_indented(out);
    json_begin_object(&json, NULL);
    json_write_integer(&json, "format", 1);
    json_begin_array(&json, "metrics");
    array_for_each (row, listing) {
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
    json_write_text(&json, "family", cpuinfo_family());
    json_begin_array(&json, "sets");
    array_for_each (listed, sets)
        write_set(&json, listed);
    json_end_array(&json);
    json_end_object(&json);
}

static int complain_of_no_match(const char *pattern)
{
    AUTO_FREE char *meant = bundled_suggest(pattern, timeout_ns);
    if (meant)
        fail(0, "nothing matches '%s'; did you mean '%s'?", pattern, meant);
    else
        fail(0, "nothing matches '%s'; `metrihost list '*'` shows every name", pattern);
    return command_fail(EXIT_FAILURE);
}

static int list_main(int count, char **operands)
{
    if (count > 1)
        return command_misused(&list_command, "give one pattern, in quotes if it has a *");
    const char *pattern = operands[0];

    wait_tell_with(command_tell);
    CLEANUP(listing_free) struct listing listing = bundled_list(pattern, timeout_ns);
    CLEANUP(set_listing_free) struct set_listing sets = set_listing_new(pattern, timeout_ns);
    if (as_json)
        print_json(stdout, &listing, &sets);
    else if (pattern && !listing.count && !sets.count)
        return complain_of_no_match(pattern);
    else
        print_text(stdout, &listing, &sets, pattern != NULL);
    return EXIT_SUCCESS;
}

const struct command list_command = {
    .name = "list",
    .summary = "show what can be measured here; for the rest, why not",
    .usage = "[PATTERN] [--json]",
    .options = option_table,
    .examples = "metrihost list\n"
                "metrihost list cache\n"
                "metrihost list 'sched:*'",
    .main = list_main,
};
